"""Windows' counterparts of process groups and signals. Only Windows can import this."""

from contextlib import suppress

import pywintypes
import win32api
import win32con
import win32event
import win32job


class JobObject:
    """A set of processes and their descendants, which end when it is closed or Keel dies."""

    def __init__(self) -> None:
        # The stubs wrongly say that it returns nothing.
        self._handle: int = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value, assignment]
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._handle, kind)
        limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._handle, kind, limits)

    def add(self, id: int) -> None:
        rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        with suppress(pywintypes.error):  # It has ended already.
            win32job.AssignProcessToJobObject(self._handle, win32api.OpenProcess(rights, False, id))

    def end(self) -> bool:
        """End every process in the job, and return True if there were any."""
        kind = win32job.JobObjectBasicAccountingInformation
        active = win32job.QueryInformationJobObject(self._handle, kind)["ActiveProcesses"]
        win32job.TerminateJobObject(self._handle, 1)
        return bool(active)

    def close(self) -> None:
        win32api.CloseHandle(self._handle)


def is_running(id: int) -> bool:
    try:
        process = win32api.OpenProcess(win32con.SYNCHRONIZE, False, id)
    except pywintypes.error:
        return False
    return win32event.WaitForSingleObject(process, 0) == win32event.WAIT_TIMEOUT
