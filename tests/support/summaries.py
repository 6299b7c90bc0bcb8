SUMMARY = "## Goal\n- Earlier work.\n"


def asks_for_summary(request):
    last = request.messages[-1].of("text")
    return bool(last) and "write a summary of this session" in last[-1].text


def summaries(model):
    return [request for request in model.requests if asks_for_summary(request)]


def script_with_summaries(*replies):
    """Answers requests for a summary whenever they come, and the others with `replies`."""
    replies = list(replies)

    def answer(request):
        if asks_for_summary(request):
            return SUMMARY
        return replies.pop(0) if replies else "Done."

    return answer
