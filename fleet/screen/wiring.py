from fleet.screen import links, live, recordings, viewer
from fleet.subject import Chore, Subject

subject = Subject(
    routers=[links.router, live.router, viewer.router, recordings.api, recordings.from_machines],
    settings=[viewer.ScreenSettings],
    chores=[Chore(recordings.delete_old, every_s=3600)],
    customer_cleanups=[recordings.delete_customers],
)
