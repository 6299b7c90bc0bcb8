"""The user's folders and files, as the editor shows them."""
