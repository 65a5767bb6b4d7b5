"""The tables of a gallery that belongs to a site with replicas: its membership, and each item's version.

An item is a person, the prints of one finger, a group, or the site's settings. The primary notes a change in
the transaction that makes it, so the unsent items are its outbox. A replica notes what it has applied.
"""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlite_utils import Database

from fpd.errors import NotPrimary
from fpd.protocol import Role
from fpd.results import Action, Finger

PERSON = "person"
PRINTS = "prints"
GROUP = "group"
SETTINGS = "settings"
TERMS_A_TENURE = 1 << 20  # a promotion begins a tenure, and each restore in it a further term
TALLY_MODULUS = 1 << 32  # keeps the sum over a billion items within 64 bits
_IS_PRINTS = f"item glob '{PRINTS} *'"


class Urgency(IntEnum):
    """Unsent items go out in this order."""

    WITHDRAWAL = 0
    EDIT = 1  # may take a right away too
    CHANGE = 2
    NEW_PRINTS = 3
    WITHDRAWAL_AGAIN = 4
    AGAIN = 5
    PRINTS_AGAIN = 6


_URGENCIES = {
    Action.SUSPEND: Urgency.WITHDRAWAL,
    Action.DELETE: Urgency.WITHDRAWAL,
    Action.REPLACE: Urgency.WITHDRAWAL,
    Action.SET_GROUP: Urgency.WITHDRAWAL,
    Action.DELETE_GROUP: Urgency.WITHDRAWAL,
    Action.EDIT: Urgency.EDIT,
    Action.ADD: Urgency.CHANGE,
    Action.ENROL: Urgency.CHANGE,
    Action.IMPORT: Urgency.CHANGE,
    Action.REINSTATE: Urgency.CHANGE,
    Action.SET_DIRECTION: Urgency.CHANGE,
}


class Version(NamedTuple):
    """`number` follows the clock, so that a primary whose disk was set back gives none twice.

    It outlasts its term, so that a replica can tell when a new primary knows less than it does.
    """

    term: int
    number: int


class Tallies(NamedTuple):
    """Sums of the current term's versions. A replica that has the primary's has all of its items."""

    rights: int
    prints: int


class Contact(msgspec.Struct, frozen=True):
    """When a replica last had everything that the primary had. It was `age_s` ago at `at` in this `boot`."""

    time: float  # seconds since 1970
    boot: bytes
    at: float
    age_s: float = 0.0
    has_rebooted: bool = False


class Membership(msgspec.Struct, frozen=True, kw_only=True):
    role: Role
    setting: str = ""  # `role` in the configuration, when the board last started as the primary
    site: str = ""  # random; empty on a replica that has yet to hear of one
    primary: str = ""  # its name
    claim: str = ""  # random, and new with each promotion
    term: int = 0
    store: str = ""  # random, and new whenever the primary sends everything again
    position: int = 0  # in JetStream: the last message sent, or the last of rights that was applied
    prints_position: int = 0
    audit_sent: int = 0  # the primary has sent every change up to this entry of its audit log
    time_zone: str | None = None  # the primary's
    offline_s: float = 0.0
    contact: Contact | None = None
    was_whole: bool = False  # a replica has had all of the primary's items at one time
    kept: dict[str, int] = {}  # withdrawals that a replica knows and its primary does not, with their numbers
    newest: int = 0  # the highest number that a replica has applied
    promoted_at: int = 0  # on the scale of those numbers
    why_fenced: str = ""

    def refusal(self) -> NotPrimary | None:
        """Why it takes no change, if that is so."""
        if self.role is Role.REPLICA:
            at = f"the primary, {self.primary}" if self.primary else "the primary"
            return NotPrimary(f"This board is a replica. Make changes at {at}.")
        return NotPrimary(self.why_fenced) if self.role is Role.FENCED else None


def is_shared(action: Action) -> bool:
    return action in _URGENCIES


def person_item(person: str) -> str:
    return f"{PERSON} {person}"


def prints_item(person: str, finger: Finger) -> str:
    return f"{PRINTS} {person} {finger}"


def group_item(group: str) -> str:
    return f"{GROUP} {group}"


def number_now() -> int:
    return time.time_ns() // 1_000_000


def next_tenure(after_term: int) -> int:
    """Its first term. By the clock, it also passes a promotion that this board has not heard of."""
    return max(after_term // TERMS_A_TENURE + 1, int(time.time())) * TERMS_A_TENURE


_decode = msgspec.json.Decoder(Membership).decode


@dataclass(frozen=True)
class Sharing:
    db: Database

    def membership(self) -> Membership | None:
        """None for a gallery that stands alone."""
        (file_format,) = self.db.execute("pragma user_version").fetchone()
        row = self.db.execute("select state from membership").fetchone() if file_format >= 3 else None
        return _decode(row[0]) if row else None

    def save(self, membership: Membership) -> None:
        self.db.execute(
            "insert into membership values (1, 0, 0, ?1) on conflict do update set state = ?1",
            [msgspec.json.encode(membership).decode()],
        )

    def leave(self) -> None:
        self.db.execute("delete from membership")
        self.db.execute("delete from shared")

    def tallies(self) -> Tallies:
        return Tallies(*self.db.execute("select rights, prints from membership").fetchone())

    def version(self, item: str) -> Version:
        row = self.db.execute("select term, number from shared where item = ?", [item]).fetchone()
        return Version(*row) if row else Version(0, 0)

    def put(self, item: str, version: Version, unsent: Urgency | None = None, listed: bytes = b"") -> None:
        """`version` is of the current term."""
        old = self.version(item)
        gain = _weight(version) - (_weight(old) if old.term == version.term else 0)
        lane = "prints" if item.startswith(PRINTS) else "rights"
        self.db.execute(f"update membership set {lane} = {lane} + ?", [gain])
        self.db.execute(
            "insert into shared values (?1, ?2, ?3, ?4, ?5) on conflict do update"
            " set term = ?2, number = ?3, unsent = min(?4, coalesce(unsent, ?4)), listed = ?5",
            (item, *version, unsent, listed),
        )

    def listed(self, item: str) -> bytes:
        """What a replica has kept with the item's version."""
        row = self.db.execute("select listed from shared where item = ?", [item]).fetchone()
        return bytes(row[0]) if row else b""

    def note(self, action: Action, person: str | None, finger: Finger | None, group: str | None) -> None:
        """Puts what this action changed in the outbox, or refuses it on a board that is not the primary."""
        if not is_shared(action):
            return
        membership = self.membership()
        if membership and (refusal := membership.refusal()):
            raise refusal
        if not membership or membership.role is not Role.PRIMARY:
            return
        item = person_item(person) if person else group_item(group) if group else SETTINGS
        self.note_item(item, membership, _URGENCIES[action])
        if person and finger:
            self.note_item(prints_item(person, finger), membership, Urgency.NEW_PRINTS)
        elif person and action is Action.DELETE:
            for prints in (prints_item(person, each) for each in Finger):
                if self.version(prints).term:
                    self.note_item(prints, membership, Urgency.NEW_PRINTS)

    def note_item(self, item: str, membership: Membership, urgency: Urgency) -> None:
        number = max(self.version(item).number + 1, number_now())
        self.put(item, Version(membership.term, number), urgency)

    def unsent(self, limit: int, up_to: Urgency = Urgency.PRINTS_AGAIN) -> list[tuple[str, Version]]:
        """Of one urgency the latest come first, so that none waits behind an import."""
        rows = self.db.execute(
            "select item, term, number from shared where unsent <= ? order by unsent, number desc limit ?",
            [up_to, limit],
        )
        return [(item, Version(term, number)) for item, term, number in rows]

    def count_unsent(self) -> int:
        return int(self.db.execute("select count(*) from shared where unsent not null").fetchone()[0])

    def has_unsent_changes(self) -> bool:
        """Leaves out what is only being sent again."""
        return bool(
            self.db.execute("select 1 from shared where unsent <= ?", [Urgency.NEW_PRINTS]).fetchone()
        )

    def mark_sent(self, sent: Iterable[tuple[str, Version]]) -> None:
        """An item that has changed again stays unsent."""
        self.db.conn.executemany(
            "update shared set unsent = null where item = ? and term = ? and number = ?",
            [(item, *version) for item, version in sent],
        )

    def send_again(self, membership: Membership) -> Membership:
        """Puts everything in the outbox, with the deleted and the suspended first."""
        self.db.execute(
            f"""update shared set unsent = case
                when {_IS_PRINTS} then {Urgency.PRINTS_AGAIN}
                when item not glob '{PERSON} *' then {Urgency.WITHDRAWAL_AGAIN}
                when not (select suspended from people where id = substr(item, {len(PERSON) + 2}))
                then {Urgency.AGAIN} else {Urgency.WITHDRAWAL_AGAIN} end
            where unsent is null"""
        )
        membership = replace(membership, store=secrets.token_hex(8), position=0, prints_position=0)
        self.save(membership)
        return membership

    def begin_term(self, membership: Membership) -> Membership:
        """Makes this gallery the whole truth for the term. An item that it lacks counts as deleted."""
        self._list_everything(membership.term)
        membership = self.send_again(membership)
        weight = f"(1 + number % {TALLY_MODULUS})"
        self.db.execute(
            "update membership set (rights, prints) ="
            f" (select sum({weight} * (not {_IS_PRINTS})), sum({weight} * ({_IS_PRINTS})) from shared)"
        )
        return membership

    def begin_following(self, membership: Membership) -> None:
        """The site's version of every item will replace this gallery's."""
        self._list_everything(term=0)
        self.db.execute("update shared set number = 0 where number > 0")
        unread = replace(membership, store="", position=0, prints_position=0)
        self.save(replace(unread, contact=None, was_whole=False, newest=0, kept={}))
        self.reset_tallies()

    def reset_tallies(self) -> None:
        """For a replica that begins a term. Prints stay or go by what their owner's version lists."""
        self.db.execute(f"delete from shared where {_IS_PRINTS}")
        self.db.execute("update membership set rights = 0, prints = 0")

    def adopt_numbers(self, other: "Sharing") -> None:
        """Another gallery's, in place of its own."""
        self.db.execute("delete from shared")
        numbers = other.db.execute(f"select item, number from shared where not {_IS_PRINTS}")
        self.db.conn.executemany("insert into shared values (?, 0, ?, null, x'')", numbers)

    def older_than(self, term: int, limit: int) -> list[str]:
        rows = self.db.execute("select item from shared where term < ? limit ?", (term, limit))
        return [item for (item,) in rows]

    def forget(self, item: str) -> None:
        """Of an earlier term."""
        self.db.execute("delete from shared where item = ?", [item])

    def _list_everything(self, term: int) -> None:
        self.db.execute(f"delete from shared where {_IS_PRINTS}")
        self.db.execute("update shared set term = ?, unsent = null, listed = x''", [term])
        insert = f"insert or ignore into shared select *, {term:d}, 0, null, x'' from"
        self.db.execute(f"{insert} (select '{SETTINGS}')")
        self.db.execute(f"{insert} (select '{GROUP} ' || id from groups)")
        self.db.execute(f"{insert} (select '{PERSON} ' || id from people)")
        self.db.execute(f"{insert} (select '{PRINTS} ' || person || ' ' || finger from templates)")


def carry_over(live: Sharing, staged: Sharing, is_live_empty: bool) -> None:
    """Gives a backup that is about to replace a gallery that gallery's place in its site."""
    own = live.membership()
    backed_up = staged.membership()
    if backed_up and backed_up.site and (not own or (is_live_empty and own.site != backed_up.site)):
        staged.save(Membership(role=Role.CANDIDATE, site=backed_up.site, term=backed_up.term))
    elif own:
        staged.adopt_numbers(live)
        if own.role is Role.PRIMARY:
            staged.begin_term(replace(own, term=own.term + 1))
        else:
            staged.save(own)
    else:
        staged.leave()


def _weight(version: Version) -> int:
    return 1 + version.number % TALLY_MODULUS
