"""What an editor front end implements, and the helpers that it needs for that."""

from keel.app.tasks import BackgroundTasks, Throttle
from keel.config.loading import EditorSettings
from keel.config.settings import Settings
from keel.workspace.buffers import Buffers
from keel.workspace.code import Lookup, Remark
from keel.workspace.diffs import Splice, changed_lines, lines_of, shared_length, spliced
from keel.workspace.disk import write_atomically
from keel.workspace.editor import Change, Editor, NotAppliedError
from keel.workspace.encoding import digest
from keel.workspace.folders import is_on_another_host, shown
from keel.workspace.offload import offload
from keel.workspace.workspace import Workspace
