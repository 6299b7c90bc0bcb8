"""The providers that Keel knows by name."""

from dataclasses import dataclass, field

from keel.config.settings import Wire


@dataclass(frozen=True)
class Preset:
    url: str
    wire: Wire = "chat"
    """The format of the provider's HTTP API. "chat" is OpenAI's Chat Completions."""
    key_variables: tuple[str, ...] = ()
    """The variables that may hold the key, in order of priority. If empty, no key is needed."""
    url_variable: str | None = None
    headers_variable: str | None = None
    """The variable that holds extra headers as `Name: value` lines."""
    header_variables: dict[str, str] = field(default_factory=dict)
    """Maps a header's name to the variable that holds its value."""
    default_model: str | None = None
    catalogue: str | None = None
    """The provider's id in genai-prices."""
    start_hint: str | None = None
    """The command that starts the server, if the user runs it locally."""
    required_options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Maps each required option to the variables that may hold it."""
    uses_sdk_credentials: bool = False
    """True if the SDK knows the address, and finds the user's credentials when there is no key."""

    @property
    def is_local(self) -> bool:
        return self.start_hint is not None

    @property
    def reports_model_info(self) -> bool:
        """True if the server knows more about its models than the catalogue does."""
        return self.is_local or self.catalogue == "openrouter"


# With no model set, the first provider that has a key is taken.
PRESETS = {
    "anthropic": Preset(
        "https://api.anthropic.com",
        wire="messages",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variable="ANTHROPIC_BASE_URL",
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        # Opus 5.6 refuses organisations that have not agreed to 30 days of retention.
        default_model="claude-opus-5-5",
        catalogue="anthropic",
    ),
    "openai": Preset(
        "https://api.openai.com/v1",
        wire="responses",
        key_variables=("OPENAI_API_KEY",),
        url_variable="OPENAI_BASE_URL",
        headers_variable="OPENAI_CUSTOM_HEADERS",
        header_variables={
            "OpenAI-Organization": "OPENAI_ORG_ID",
            "OpenAI-Project": "OPENAI_PROJECT_ID",
        },
        default_model="gpt-6.2-sol",
        catalogue="openai",
    ),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        default_model="anthropic/claude-opus-5.5",
        catalogue="openrouter",
    ),
    "gemini": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        default_model="gemini-3.8-flash",
        catalogue="google",
    ),
    "deepseek": Preset(
        "https://api.deepseek.com",
        key_variables=("DEEPSEEK_API_KEY",),
        default_model="deepseek-v4-pro",
        catalogue="deepseek",
    ),
    "kimi": Preset(
        "https://api.moonshot.ai/v1",
        key_variables=("MOONSHOT_API_KEY",),
        default_model="kimi-k3.1-pro",
        catalogue="moonshotai",
    ),
    "ollama": Preset("http://127.0.0.1:11434/v1", start_hint="`ollama serve`"),
    "llamacpp": Preset("http://127.0.0.1:8080/v1", start_hint="`llama-server -m MODEL.gguf`"),
    "lmstudio": Preset("http://127.0.0.1:1234/v1", start_hint="`lms server start`"),
}

# The available models differ from one account to the next, so these have no default model.
CLOUD_PRESETS = {
    "bedrock": Preset(
        "",
        wire="messages",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        catalogue="aws",
        required_options={"region": ("AWS_REGION", "AWS_DEFAULT_REGION")},
        uses_sdk_credentials=True,
    ),
    "vertex": Preset(
        "",
        wire="messages",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        catalogue="google",
        required_options={
            "region": ("CLOUD_ML_REGION",),
            "project": ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"),
        },
        uses_sdk_credentials=True,
    ),
    "azure": Preset(
        "",
        wire="responses",
        key_variables=("AZURE_OPENAI_API_KEY",),
        url_variable="AZURE_OPENAI_ENDPOINT",
        catalogue="azure",
    ),
}
ALL_PRESETS = PRESETS | CLOUD_PRESETS

PROVIDER_ALIASES = {
    "google": "gemini",
    "amazon-bedrock": "bedrock",
    "google-vertex": "vertex",
    "google-vertex-anthropic": "vertex",
    "azure-cognitive-services": "azure",
    "moonshotai": "kimi",
    "llama.cpp": "llamacpp",
}
"""OpenCode's names for the same providers."""

KEY_VARIABLES: frozenset[str] = frozenset(
    name
    for preset in ALL_PRESETS.values()
    for name in (*preset.key_variables, preset.headers_variable, "OPENAI_ADMIN_KEY")
    if name
)
"""Every environment variable that holds a provider's key or custom headers."""
