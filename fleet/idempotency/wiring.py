from fleet.idempotency.attempts import forget_old_keys
from fleet.idempotency.middleware import Idempotency
from fleet.subject import Chore, Subject

subject = Subject(middleware=[Idempotency], chores=[Chore(forget_old_keys, every_s=600)])
