from fleet.shell import routes
from fleet.subject import Subject

subject = Subject(routers=[routes.router])
