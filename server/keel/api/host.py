"""What an editor front end implements, and the helpers that it needs for that."""

from keel.app.tasks import BackgroundTasks, Throttle
from keel.config.loading import EditorSettings
from keel.config.settings import Settings
from keel.workspace.buffers import Buffers
from keel.workspace.code_intelligence import CodeResult, LookupRequest
from keel.workspace.diffs import (
    Splice,
    apply_splices,
    common_prefix_length,
    line_splices,
    split_keeping_ends,
)
from keel.workspace.disk import write_atomically
from keel.workspace.editor import Editor, EditorChange, NotAppliedError
from keel.workspace.encoding import text_digest
from keel.workspace.folders import display_path, is_on_another_host
from keel.workspace.offload import offload
from keel.workspace.workspace import Workspace
