"""What Keel asks the user, and the type of the function that answers."""

from keel.conversation.requests import (
    ApprovalRequest,
    LoopRequest,
    Option,
    OptionKind,
    Prompter,
    RequestKind,
    Response,
    SaveRequest,
    SessionRequest,
    SpendingRequest,
    TrustRequest,
    UserQuestion,
    UserRequest,
)
