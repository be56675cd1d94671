from core.link.gateway import Traffic
from fleet.signals import TermsSet
from fleet.sites import changes, lists, routes, traffic
from fleet.subject import Chore, Subject

subject = Subject(
    routers=[routes.router],
    sections=[lists.gateway_policy],
    reports={Traffic: traffic.take_traffic},
    signal_handlers={TermsSet: [changes.give_starting_sites]},
    site_grants=[lists.base_grants],
    chores=[Chore(traffic.forget_old_traffic, 3600)],
)
