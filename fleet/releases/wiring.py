from fleet.releases.routes import for_machines, router
from fleet.releases.shelf import drop_expired_archives
from fleet.subject import Chore, Subject

subject = Subject(routers=[router, for_machines], chores=[Chore(drop_expired_archives, 86_400)])
