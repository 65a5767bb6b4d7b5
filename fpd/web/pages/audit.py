"""Who changed what, newest first."""

from litestar import Response, get

from fpd.results import Action
from fpd.web.forms import read_count
from fpd.web.permissions import Permission
from fpd.web.rendering import page
from fpd.web.visit import Visit

PAGE_ENTRIES = 50
DEEDS = {
    Action.ENROL: "Enrolled",
    Action.REPLACE: "Enrolled again",
    Action.DELETE: "Deleted",
    Action.SUSPEND: "Suspended",
    Action.REINSTATE: "Reinstated",
    Action.IMPORT: "Imported records of",
    Action.EXPORT: "Exported records of",
    Action.BACKUP: "Made a backup",
    Action.RESTORE: "Restored a backup",
    Action.CHANGE_KEY: "Changed the key",
    Action.ADD: "Added",
    Action.EDIT: "Edited",
    Action.SET_GROUP: "Set a group",
    Action.DELETE_GROUP: "Deleted a group",
    Action.SET_DIRECTION: "Set a reader's direction",
    Action.CONFIRM_CLOCK: "Confirmed the clock",
    Action.UNLOCK: "Opened a door",
    Action.PROMOTE: "Made this board the primary",
}


@get("/audit", needs=Permission.ADMIN)
async def audit(request: Visit) -> Response[str]:
    before = read_count(request.asked("before"), "The entry's number") or None
    entries = await request.fpd.latest_audit(before, PAGE_ENTRIES + 1)
    shown = entries[:PAGE_ENTRIES]
    older = shown[-1].number if len(entries) > PAGE_ENTRIES else None
    return page(request, "audit", entries=shown, older=older, deeds=DEEDS)
