"""Turns what went wrong on the wire into an error that says what to do about it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from keel.conversation.text import sanitize_unicode, truncate
from keel.providers.endpoint import Endpoint
from keel.providers.errors import (
    AuthenticationError,
    BadRequestError,
    ContextOverflowError,
    ProviderError,
    StaleReasoningError,
    SystemRoleError,
    TransientError,
)

_MAX_QUOTE = 500

# Servers agree on neither status nor shape, so these are searched for in the whole error.
_NO_QUOTA = (
    r"insufficient[_ ](quota|balance|credits)|enforced_spend_limit_reached|billing_error"
    r"|credit balance is too low|specified (workspace )?api usage limits"
    r"|exceeded_current_quota_error|billing_hard_limit|requestsperday|free-models-per-day"
)
_RATE_LIMIT = r"rate[_ ]limit|too many requests|throttlingexception|tokens per min"
# One request is over the whole allowance for a minute, so no wait would let it through.
_OVER_ALLOWANCE = r"request too large .*tokens per min\D*limit (\d+)"
_OVERFLOW = (
    r"(prompt|input) (is )?too long|context[_ ](length|window)[_ ]exceeded|request_too_large"
    r"|exceeds? (the |your )?(model's )?(available |maximum )?context|exceed_context_size"
    r"|maximum (context|prompt) length|input token count.* exceeds|model token limit"
    r"|greater than the context length|context length of only|tokens exceed the configured limit"
    r"|longer than the (maximum model|context) length|greater than max_model_len"
    r"|`inputs` tokens \+ `max_new_tokens`|reduce the length of the messages"
    r"|range of input length|prompt token count .*exceeds|context window exceeds limit"
)
_WINDOW = (
    r"tokens > (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
    r"n_ctx\W+(\d+)",
    r"max_model_len=(?:max_total_tokens=)?(\d+)",
    r"`max_new_tokens` must be <= (\d+)",
    r"model with (\d+) maximum context length",
    r"range of input length should be \[1, (\d+)",
    r"(?:while limit is|exceeds the limit of) (\d+)",
    r"(?:context size|context length|model length|prompt length|tokens allowed|token limit"
    r"|configured limit)"
    r"(?: is| of| of only|:)? \(?(\d[\d,]*)",
)
_STALE_REASONING = (
    r"bound to a different conversation|invalid .?signature.? in .?thinking"
    r"|thinking.? blocks .*cannot be modified|invalid_encrypted_content"
    r"|encrypted content .*could not be|corrupted thought signature"
)
_SYSTEM_ROLE = (
    r"role .?(system|developer).? is not supported|unexpected role \W*(system|developer)"
    r"|system messages? must be (at the beginning|the first)"
)
_POLICY = r"bio_policy|(misalignment|content)_policy_violation|content management policy"
_WRONG_KEY = r"authentication_error|invalid_api_key|api key not valid|pass a valid api key"
_NO_MODEL = r"model_not_found|not a valid model|model not exist|unknown model|invalid model"
_NO_TOOLS = r"does not support tools|no endpoints found that support tool use"
_TOOLS_SWITCHED_OFF = r"requires --(jinja|enable-auto-tool-choice)"


class RequestFailure(Exception):
    """A failure as it was met, before it is explained."""


@dataclass
class ServerFailure(RequestFailure):
    """The server answered with an error, in place of a stream or in the middle of one."""

    body: object
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass
class NetworkFailure(RequestFailure):
    reason: str
    connected: bool
    bad_certificate: bool = False


class NotAStreamFailure(RequestFailure):
    """The server answered with one whole document, such as a web page."""


def to_provider_error(fault: RequestFailure, endpoint: Endpoint, model_id: str) -> ProviderError:
    match fault:
        case ServerFailure():
            return _as_advised(_explain_answer(fault, endpoint, model_id), fault)
        case NetworkFailure():
            return _explain_network(fault, endpoint)
    return _wrong_address(endpoint, "with a document instead of a stream")


def _as_advised(error: ProviderError, fault: ServerFailure) -> ProviderError:
    """Both SDKs let this header overrule the status. An error inside a stream is newer than it."""
    match fault.headers.get("x-should-retry") if fault.status != 200 else None:
        case "false" if isinstance(error, TransientError):
            return ProviderError(str(error))
        case "true" if type(error) in (ProviderError, BadRequestError):
            return TransientError(str(error), _retry_after(fault.headers, ""))
    return error


def _explain_answer(fault: ServerFailure, endpoint: Endpoint, model_id: str) -> ProviderError:
    error = _innermost(fault.body)
    whole = json.dumps(fault.body, ensure_ascii=False).lower()
    status = _status(fault, error)
    provider, name = endpoint.provider, f"{endpoint.provider}/{model_id}"
    quote = _quote(_words(error), endpoint)
    said = f" It said: {quote}" if quote else ""

    def says(pattern: str) -> bool:
        return re.search(pattern, whole) is not None

    if status == 402 or says(_NO_QUOTA):
        return ProviderError(
            f"The quota or credit at {provider} is used up. "
            f"Add credit, raise the limit or choose another model.{said}"
        )
    if allowance := re.search(_OVER_ALLOWANCE, whole):
        return ContextOverflowError(
            f"The request is larger than your account at {provider} may send in a minute. "
            f"Raise that limit or choose another model.{said}",
            int(allowance[1]) or None,
        )
    # Before overflow, because rate limits speak of too many tokens as well.
    if status == 429 or says(_RATE_LIMIT):
        return TransientError(
            f"{provider} is limiting the rate of requests. Try again shortly.{said}",
            _retry_after(fault.headers, whole),
        )
    if status == 413 or says(_OVERFLOW):
        return ContextOverflowError(
            f"The conversation is too long for {name}. "
            f"Start a new session or choose a model with a larger window.{said}",
            _window(whole),
        )
    if says(_STALE_REASONING):
        return StaleReasoningError(
            f"{name} no longer accepts its earlier reasoning. Start a new session.{said}"
        )
    if says(_SYSTEM_ROLE):
        return SystemRoleError(
            f"{name} takes a system message only at the start. "
            f"If the next attempt fails too, choose another model.{said}"
        )
    if status == 401 or says(_WRONG_KEY):
        problem = "did not accept the key" if endpoint.has_key else "wants a key"
        return AuthenticationError(f"{provider} {problem}. {endpoint.key_advice}{said}")
    if says(_POLICY):
        return ProviderError(
            f"{provider} declined the request under its usage policy. "
            f"Undo the last prompt, or start a new session.{said}"
        )
    if status == 403:
        return ProviderError(f"{provider} denied access. Check that the key may use {name}.{said}")
    if says(_NO_TOOLS):
        return ProviderError(f"{name} cannot call tools. Choose a model that can.{said}")
    if says(_TOOLS_SWITCHED_OFF):
        return ProviderError(
            f"The server of {provider} runs without tool calls. "
            f"Start it again with the options that it names.{said}"
        )
    if status == 404 and says("data policy"):
        return ProviderError(
            f"Your privacy settings at {provider} rule out every host of {model_id}. "
            f"Change them or choose another model.{said}"
        )
    if says("deploymentnotfound"):
        return ProviderError(
            f"{provider} has no deployment {model_id}. Write the name that you gave the "
            f"deployment, which may differ from the model's.{said}"
        )
    if says(_NO_MODEL) or (status == 404 and says("model")):
        step = f"Run `ollama pull {model_id}`" if provider == "ollama" else "Check the spelling"
        return ProviderError(f"{provider} has no model {model_id}. {step}.{said}")
    if status in (400, 422):
        return BadRequestError(
            f"{provider} rejected the request. Check the settings for {name}.{said}",
            _complaint(error),
        )
    if status in (200, 408, 409) or (status >= 500 and status != 501):
        how = "in the middle of its reply" if status == 200 else f"with HTTP {status}"
        return TransientError(
            f"{provider} failed {how}. Try again shortly.{said}", _retry_after(fault.headers, whole)
        )
    return _wrong_address(endpoint, f"HTTP {status}", said)


def _wrong_address(endpoint: Endpoint, answer: str, said: str = "") -> ProviderError:
    return ProviderError(
        f"{endpoint.host} answered {answer}. Check that it speaks the {endpoint.wire} API "
        f"at the address in {endpoint.describe_setting('options.baseURL')}.{said}"
    )


def _explain_network(fault: NetworkFailure, endpoint: Endpoint) -> ProviderError:
    where, reason = f"{endpoint.provider} at {endpoint.host}", _quote(fault.reason, endpoint)
    if fault.connected:
        return TransientError(f"The connection to {where} broke ({reason}). Try again.")
    if fault.bad_certificate:
        return ProviderError(
            f"The certificate of {where} is not trusted ({reason}). "
            f"Name its authority in {endpoint.describe_setting('options.caFile')}."
        )
    if endpoint.options.proxy:
        proxy = endpoint.describe_setting("options.proxy")
        return TransientError(f"Cannot reach {where} ({reason}). Check {proxy}.")
    address = endpoint.describe_setting("options.baseURL")
    if endpoint.preset.is_local or endpoint.is_loopback:
        how = f" with {endpoint.preset.start_hint}" if endpoint.preset.is_local else ""
        return ProviderError(
            f"Cannot reach {where} ({reason}). Start the server{how}, or correct {address}."
        )
    return TransientError(f"Cannot reach {where} ({reason}). Check the network and {address}.")


def _innermost(body: object) -> object:
    """Gemini wraps its error in an array, and most servers wrap it in `error`."""
    match body:
        case [inner, *_]:
            return _innermost(inner)
        case {"error": inner} if inner:
            return _innermost(inner)
    return body


def _status(fault: ServerFailure, error: object) -> int:
    """An error inside a stream comes under HTTP 200, and carries its own status, if any."""
    if fault.status == 200:
        match error:
            case {"code": int(code)} if 400 <= code < 600:
                return code
            case {"type": "invalid_request_error"}:
                return 400
            case {"code": str(name)} if re.search("^invalid_|image|data_residency", name):
                return 400
            case {"type": "permission_error"}:
                return 403
            case {"type": "not_found_error"}:
                return 404
    return fault.status


def _words(error: object) -> str:
    match error:
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:
            return f"{message}: {upstream}"
        case {"message": str(message)} | str(message):
            return message
    return json.dumps(error) if error else ""


def _complaint(error: object) -> str:
    """Validation errors may quote the whole request, which would name every field in it."""
    match error:
        case {"loc": location, "msg": message}:
            return f"{location} {message}"
        case {"detail": list(problems)} | {"message": {"detail": list(problems)}}:
            return " ".join(map(_complaint, problems))
        case {"param": str(field)}:
            return f"{field}: {_words(error)}"
    return _words(error)


def _quote(text: str, endpoint: Endpoint) -> str:
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", sanitize_unicode(endpoint.redact(text)))
    return truncate(printable, _MAX_QUOTE)


def _window(text: str) -> int | None:
    found = next(filter(None, (re.search(pattern, text) for pattern in _WINDOW)), None)
    return int(found[1].replace(",", "")) or None if found else None


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(number, after := headers.get("retry-after", "")):
        return float(after)
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds())
    # Gemini, and OpenAI inside a stream, say it only in words.
    found = re.search(rf"(?:retry|try again) in ({number}) ?s", text)
    return float(found[1]) if found else None
