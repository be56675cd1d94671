from fleet.overview import routes
from fleet.subject import Subject

subject = Subject(routers=[routes.router, routes.probes], metrics=[routes.frozen_metric])
