"""The documents that Keel makes up: transcripts, context, outputs, changes and questions."""
