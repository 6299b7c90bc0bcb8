"""Converts HTTP and network failures into errors that tell the user what to do."""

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

_MAX_QUOTE_CHARS = 500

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
_WINDOW_PATTERNS = (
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
    """A raw failure, before `to_provider_error` has classified it."""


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


def to_provider_error(failure: RequestFailure, endpoint: Endpoint, model_id: str) -> ProviderError:
    match failure:
        case ServerFailure():
            return _apply_retry_header(_explain_response(failure, endpoint, model_id), failure)
        case NetworkFailure():
            return _explain_network(failure, endpoint)
    return _wrong_address(endpoint, "with a document instead of a stream")


def _apply_retry_header(error: ProviderError, failure: ServerFailure) -> ProviderError:
    """Let `x-should-retry` override the status as the SDKs do, unless the error came mid-stream."""
    match failure.headers.get("x-should-retry") if failure.status != 200 else None:
        case "false" if isinstance(error, TransientError):
            return ProviderError(str(error))
        case "true" if type(error) in (ProviderError, BadRequestError):
            return TransientError(str(error), _retry_after(failure.headers, ""))
    return error


def _explain_response(failure: ServerFailure, endpoint: Endpoint, model_id: str) -> ProviderError:
    error = _unwrap_error(failure.body)
    body_text = json.dumps(failure.body, ensure_ascii=False).lower()
    status = _status(failure, error)
    provider, name = endpoint.provider, f"{endpoint.provider}/{model_id}"
    quote = _quote(_error_text(error), endpoint)
    detail = f" It said: {quote}" if quote else ""

    def mentions(pattern: str) -> bool:
        return re.search(pattern, body_text) is not None

    if status == 402 or mentions(_NO_QUOTA):
        return ProviderError(
            f"The quota or credit at {provider} is used up. "
            f"Add credit, raise the limit or choose another model.{detail}"
        )
    if allowance := re.search(_OVER_ALLOWANCE, body_text):
        return ContextOverflowError(
            f"The request is larger than your account at {provider} may send in a minute. "
            f"Raise that limit or choose another model.{detail}",
            int(allowance[1]) or None,
        )
    # This is checked before overflow, because rate limit errors also mention too many tokens.
    if status == 429 or mentions(_RATE_LIMIT):
        return TransientError(
            f"{provider} is limiting the rate of requests. Try again shortly.{detail}",
            _retry_after(failure.headers, body_text),
        )
    if status == 413 or mentions(_OVERFLOW):
        return ContextOverflowError(
            f"The conversation is too long for {name}. "
            f"Start a new session or choose a model with a larger window.{detail}",
            _parse_window(body_text),
        )
    if mentions(_STALE_REASONING):
        return StaleReasoningError(
            f"{name} no longer accepts its earlier reasoning. Start a new session.{detail}"
        )
    if mentions(_SYSTEM_ROLE):
        return SystemRoleError(
            f"{name} takes a system message only at the start. "
            f"If the next attempt fails too, choose another model.{detail}"
        )
    if status == 401 or mentions(_WRONG_KEY):
        problem = "did not accept the key" if endpoint.has_key else "wants a key"
        return AuthenticationError(f"{provider} {problem}. {endpoint.key_advice}{detail}")
    if mentions(_POLICY):
        return ProviderError(
            f"{provider} declined the request under its usage policy. "
            f"Undo the last prompt, or start a new session.{detail}"
        )
    if status == 403:
        return ProviderError(
            f"{provider} denied access. Check that the key may use {name}.{detail}"
        )
    if mentions(_NO_TOOLS):
        return ProviderError(f"{name} cannot call tools. Choose a model that can.{detail}")
    if mentions(_TOOLS_SWITCHED_OFF):
        return ProviderError(
            f"The server of {provider} runs without tool calls. "
            f"Start it again with the options that it names.{detail}"
        )
    if status == 404 and mentions("data policy"):
        return ProviderError(
            f"Your privacy settings at {provider} rule out every host of {model_id}. "
            f"Change them or choose another model.{detail}"
        )
    if mentions("deploymentnotfound"):
        return ProviderError(
            f"{provider} has no deployment {model_id}. Write the name that you gave the "
            f"deployment, which may differ from the model's.{detail}"
        )
    if mentions(_NO_MODEL) or (status == 404 and mentions("model")):
        advice = f"Run `ollama pull {model_id}`" if provider == "ollama" else "Check the spelling"
        return ProviderError(f"{provider} has no model {model_id}. {advice}.{detail}")
    if status in (400, 422):
        return BadRequestError(
            f"{provider} rejected the request. Check the settings for {name}.{detail}",
            _server_message(error),
        )
    if status in (200, 408, 409) or (status >= 500 and status != 501):
        how = "in the middle of its reply" if status == 200 else f"with HTTP {status}"
        return TransientError(
            f"{provider} failed {how}. Try again shortly.{detail}",
            _retry_after(failure.headers, body_text),
        )
    return _wrong_address(endpoint, f"HTTP {status}", detail)


def _wrong_address(endpoint: Endpoint, response: str, detail: str = "") -> ProviderError:
    return ProviderError(
        f"{endpoint.host} answered {response}. Check that it speaks the {endpoint.wire} API "
        f"at the address in {endpoint.describe_setting('options.baseURL')}.{detail}"
    )


def _explain_network(failure: NetworkFailure, endpoint: Endpoint) -> ProviderError:
    where, reason = f"{endpoint.provider} at {endpoint.host}", _quote(failure.reason, endpoint)
    if failure.connected:
        return TransientError(f"The connection to {where} broke ({reason}). Try again.")
    if failure.bad_certificate:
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


def _unwrap_error(body: object) -> object:
    """Return the inner error. Gemini wraps it in an array, and most servers in `error`."""
    match body:
        case [inner, *_]:
            return _unwrap_error(inner)
        case {"error": inner} if inner:
            return _unwrap_error(inner)
    return body


def _status(failure: ServerFailure, error: object) -> int:
    """Return the HTTP status, or the error's own status if it arrived inside a 200 stream."""
    if failure.status == 200:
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
    return failure.status


def _error_text(error: object) -> str:
    match error:
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:
            return f"{message}: {upstream}"
        case {"message": str(message)} | str(message):
            return message
    return json.dumps(error) if error else ""


def _server_message(error: object) -> str:
    """Return the message and its field, but not the rest, which may quote the whole request."""
    match error:
        case {"loc": location, "msg": message}:
            return f"{location} {message}"
        case {"detail": list(problems)} | {"message": {"detail": list(problems)}}:
            return " ".join(map(_server_message, problems))
        case {"param": str(field)}:
            return f"{field}: {_error_text(error)}"
    return _error_text(error)


def _quote(text: str, endpoint: Endpoint) -> str:
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", sanitize_unicode(endpoint.redact(text)))
    return truncate(printable, _MAX_QUOTE_CHARS)


def _parse_window(text: str) -> int | None:
    for pattern in _WINDOW_PATTERNS:
        if match := re.search(pattern, text):
            return int(match[1].replace(",", "")) or None
    return None


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(number, after := headers.get("retry-after", "")):
        return float(after)
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds())
    # Gemini, and OpenAI inside a stream, give the delay only in the message.
    match = re.search(rf"(?:retry|try again) in ({number}) ?s", text)
    return float(match[1]) if match else None
