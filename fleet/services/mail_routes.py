from anyio import CapacityLimiter, to_thread
from fastapi import Request
from limits import RateLimitItemPerMinute

from fleet.customers.lookup import find_customer
from fleet.errors import NotFound, TooFast
from fleet.journal.chain import record
from fleet.routing import Anyone, TheController, api_router
from fleet.services.mail import Mail, MailSummary, summarise
from fleet.services.offers import has_anthropic
from fleet.services.settings import ANTHROPIC_KEY

SUMMARIES_A_CUSTOMER = RateLimitItemPerMinute(120)

router = api_router("mail")
_threads = CapacityLimiter(16)


@router.post("/customers/{customer}/mail-summaries")
async def summarise_mail(
    request: Request, controller: TheController, caller: Anyone, customer: str, mail: Mail
) -> MailSummary:
    """Nothing of the mail is logged or kept."""

    def work() -> MailSummary:
        with controller.read() as db:
            found = find_customer(db, caller, customer)
        if not has_anthropic(controller):
            raise NotFound(f"mail summaries are not offered: the secret {ANTHROPIC_KEY} is not set")
        if not request.app.state.limiter.hit(SUMMARIES_A_CUSTOMER, "mail", found.id):
            raise TooFast(f"more than {SUMMARIES_A_CUSTOMER.amount} summaries in a minute")
        summary = summarise(controller, mail)
        # Last, so that a failure leaves the request's idempotency key free for another try.
        with controller.write() as db:
            record(db, caller.actor, "mail.summarise", found.id, found.name, chars=len(mail.text))
        return summary

    return await to_thread.run_sync(work, limiter=_threads)
