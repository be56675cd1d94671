from core.link import work
from fleet import signals
from fleet.controller import Controller
from fleet.subject import Chore, Subject
from fleet.usage.keys import KeyReady
from fleet.work import (
    metrics,
    reactions,
    reports,
    scheduler,
    status,
    tool_calls,
    tool_servers,
    workspace,
)
from fleet.work.duty import duty_of
from fleet.work.restoring import repeat_nothing
from fleet.work.routes import documents, messages, routines, sessions, tools, watchers
from fleet.work.routines import queue_due_routines
from fleet.work.settings import WorkSettings
from fleet.work.watchers import run_due_watchers, take_result


def keep_time(controller: Controller) -> None:
    # Routines first, so that one due as a shift starts joins that shift's first session.
    queue_due_routines(controller)
    scheduler.wake_those_due(controller)


subject = Subject(
    routers=[each.router for each in (messages, sessions, routines, watchers, documents, tools)],
    settings=[WorkSettings],
    sections=[duty_of],
    reports={
        work.SessionStarted: reports.started,
        work.SessionOutput: reports.printed,
        work.SessionEnded: reports.ended,
        work.WatcherRan: take_result,
    },
    notes={work.WorkingOn: reports.working_on},
    calls={
        work.ListTools: tool_calls.list_tools,
        work.CallTool: tool_calls.call_tool,
        work.AddToolServer: tool_servers.add,
        work.RemoveToolServer: tool_servers.remove,
        work.ListToolServers: tool_servers.list_own,
    },
    signal_handlers={
        signals.TermsSet: [reactions.terms_set],
        signals.EmployeeHalted: [reactions.halted],
        signals.EmployeeResumed: [reactions.may_work],
        signals.EmployeeKeysRevoked: [reactions.keys_revoked],
        signals.MachineConnected: [reactions.connected],
        signals.RestoredFromBackup: [repeat_nothing],
        KeyReady: [reactions.may_work],
    },
    site_grants=[workspace.grants],
    chores=[
        Chore(keep_time, every_s=1),
        Chore(run_due_watchers, every_s=5, automation=True),
        Chore(scheduler.close_lost_sessions, every_s=60),
        Chore(reports.prune, every_s=3600),
    ],
    employee_details=[status.describe],
    troubles=[status.troubles],
    metrics=[metrics.collect],
)
