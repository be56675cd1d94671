from fleet.screen import live, recordings
from fleet.subject import Chore, Subject

subject = Subject(
    routers=[live.api, live.pages, recordings.api, recordings.from_machines],
    settings=[live.ScreenSettings],
    chores=[Chore(recordings.delete_old, every_s=3600)],
    customer_cleanups=[recordings.delete_customers],
)
