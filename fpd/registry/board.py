"""What a board's role means for its gallery: whether it takes changes, and whether it may let anyone in."""

import time

from msgspec.structs import replace

from fpd.gallery.caller import Caller
from fpd.gallery.gallery import Gallery
from fpd.gallery.numbering import this_boot
from fpd.gallery.sharing import Contact, Membership
from fpd.protocol import ReplicationStatus, Role, now
from fpd.results import Action, BadRequest


class Board:
    """Any thread may use it. A running replica sets the attributes, which are ahead of what is stored."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self.contact: Contact | None = None
        self.is_catching_up = False  # it knows of changes to rights that it has yet to apply

    def membership(self) -> Membership | None:
        with self._gallery.reading() as transaction:
            return transaction.sharing.membership()

    def check_takes_changes(self) -> None:
        membership = self.membership()
        if membership and (refusal := membership.refusal()):
            raise refusal

    def cut_off(self) -> ReplicationStatus | None:
        """The status of a gallery that follows a site, in a service that has no `nats` setting."""
        membership = self.membership()
        if not (membership and membership.refusal()):
            return None
        contact = self.last_contact(membership)
        return ReplicationStatus(
            role=membership.role,
            board="",
            primary=membership.primary or None,
            problem="This gallery follows a site, but `nats` is not set. `fpd promote` lets it stand alone.",
            out_of_date=self.is_out_of_date(),
            last_contact_s=offline_s(contact) if contact else None,
            offline_s=membership.offline_s or None,
        )

    def stand_alone(self, caller: Caller) -> None:
        if not self.cut_off():
            raise BadRequest("This board is no replica, so there is nothing to promote.")
        with self._gallery.writing() as transaction:
            transaction.sharing.leave()
            transaction.audit_log.record(caller, Action.PROMOTE)

    def last_contact(self, membership: Membership) -> Contact | None:
        """With its age as it is now."""
        contact = self.contact or membership.contact
        return aged(contact) if contact else None

    def is_out_of_date(self) -> bool:
        """Whether rights may have been taken away that it cannot know of."""
        membership = self.membership()
        if membership is None or membership.role is not Role.REPLICA:
            return membership is not None and membership.role is Role.FENCED
        contact = self.last_contact(membership)
        return self.is_catching_up or contact is None or offline_s(contact) > membership.offline_s


def aged(contact: Contact) -> Contact:
    is_same_boot = contact.boot == this_boot()
    moment = now()
    return replace(
        contact,
        boot=this_boot(),
        at=moment,
        age_s=contact.age_s + moment - (contact.at if is_same_boot else 0),
        has_rebooted=contact.has_rebooted or not is_same_boot,
    )


def offline_s(contact: Contact) -> float:
    """The time of day can jump, so it counts only for the time that the board was off, and never back."""
    return max(contact.age_s, time.time() - contact.time) if contact.has_rebooted else contact.age_s
