"""Made-up conversations of a coding agent, with facts planted in them. A shape and a size always give the same one."""

import random
from dataclasses import dataclass, field
from itertools import permutations

KINDS = ("finding", "command", "failure", "file", "plan")


@dataclass
class Fact:
    kind: str
    marker: str
    is_open: bool = False
    """Of a failure: the same command did not pass later."""


@dataclass(kw_only=True)
class Call:
    say: str = ""
    """What the model says before it."""


@dataclass
class Run(Call):
    command: str
    output: str = ""
    code: int = 0


@dataclass
class Read(Call):
    path: str
    content: str = ""


@dataclass
class Edit(Call):
    path: str
    old: str = ""
    new: str = ""
    before: str = ""
    """The whole file."""


@dataclass
class Plan(Call):
    """One item is added ("pending"), "completed" or "deleted"."""

    number: int
    text: str
    status: str
    items: list[tuple[str, str]]
    """The text and status of each item of the plan afterwards."""


@dataclass
class Conversation:
    calls: list[Call]
    facts: list[Fact]
    files: dict[str, str]
    changed_files: dict[str, str]


@dataclass
class Shape:
    bulk: dict[str, int]
    """How often each kind of call that holds no new fact is chosen."""
    voice: str = "plain"
    talk: float = 0.3
    """The share of calls before which it says something of no lasting worth."""
    log_lines: int = 8
    file_lines: int = 30
    other_files: int = 30
    has_a_loop: bool = False
    finds_early: bool = False


@dataclass
class Amounts:
    findings: int
    commands: int
    open_failures: int
    mended_failures: int
    files_read: int
    files_changed: int
    plan_items: int
    plan_revisions: int


SHAPES = {
    "debugging": Shape({"read": 3, "edit": 1, "look": 4, "retry": 2}, voice="terse", talk=0.6),
    "chatty": Shape({"read": 4, "edit": 1, "look": 4, "retry": 1}, voice="chatty", talk=0.8),
    "test-fix": Shape({"read": 1, "edit": 3, "loop": 7}, talk=0.4, log_lines=20, other_files=8, has_a_loop=True),
    "survey": Shape({"read": 8, "look": 2}, talk=0.15, log_lines=110, file_lines=160, other_files=700),
    "early": Shape({"read": 3, "edit": 4, "look": 2, "retry": 1}, talk=0.35, finds_early=True),
}
SIZES = {
    40: Amounts(13, 7, 3, 3, 7, 3, 4, 1),
    400: Amounts(34, 18, 10, 8, 16, 8, 6, 3),
    4000: Amounts(70, 36, 28, 16, 26, 16, 8, 8),
}

# In the texts below, {a} and {b} are names, {n} and {m} are numbers, and {dir} is a folder.
WORDS = """account archive audit batch bucket cache carrier catalog charge cursor customer digest draft export feed
filter gateway header import index invoice journal label ledger locale member notice offset order parcel payout policy
price queue quote receipt refund region report route schema session shard ticket token vendor voucher wallet window
zone"""
FOLDERS = ("api", "billing", "core", "jobs", "shipping", "storage", "storage/backends", "web/views")

FINDINGS = (
    "`{a}` rounds each line before it sums them, so totals drift by a cent",
    "{a} is called twice for every request, once by the middleware and once by the view",
    "the timestamps from `{a}` are naive local time while the database stores UTC",
    "nothing outside the tests calls `{a}` any more",
    "the retry in {a} swallows the original exception and returns None",
    "`{a}` and `{b}` share one mutable default list",
    "the {a} table has no index on its foreign key, hence the {n} ms queries",
    "staging sets {a} to {n} but production leaves it at {m}",
    "`{a}` only goes wrong when the batch has more than {n} rows",
    "the lock in `{a}` is released before the write is flushed",
    "{a} has nothing to do with it, since the behaviour is the same with it switched off",
    "the mobile client depends on the order of the keys in `{a}`",
    "migration {n} renamed the column to {a} and the raw SQL still has the old name",
    "the fixture for {a} leaks its connection into whichever test runs next",
    "`{a}` expects cents, whereas its callers hand it whole euros",
    "upstream pages {a} from 1 and we count from 0",
    "{a} is generated at build time, and edits to it get overwritten",
    "we have to keep the signature of `{a}` because two plugins subclass it",
    "the cache key for {a} leaves out the tenant",
    "about {n} of the stored {a} records have an empty currency",
    "raising the timeout on `{a}` to {n} seconds makes no difference",
    "`{a}` must run before `{b}` or the registry is still empty",
    "the vendored copy of {a} is two major versions behind the one in the lock file",
    "most of the time goes into `{a}`, which recompiles its regex on every row",
    "the {a} worker acknowledges a message before it has committed",
    "the docs call {a} optional, yet the validator insists on it",
    "an empty string gets past the check in `{a}` and is saved as NULL",
    "it is safest to wrap `{a}` in an adapter and leave the old callers alone",
)
LEAD_INS = {
    "terse": ("", "", "", "Hm, ", "OK so ", "Ah: ", "Right, ", "Huh. So "),
    "plain": ("", "", "", "It turns out that ", "I see now that ", "So ", "Interesting: ", "It looks like "),
    "chatty": (
        "",
        "",
        "From what I can see here, ",
        "One thing that stands out is that ",
        "Reading it more closely, ",
        "As it happens, ",
        "I had assumed otherwise, but ",
        "Along the way I noticed that ",
    ),
}
TERSE_REMARKS = (
    "Checking {a}.",
    "Again.",
    "Next.",
    "Hm.",
    "Now the caller.",
    "Trying {n}.",
    "One more look at `{a}`.",
    "Rerunning.",
    "Nothing there.",
    "On to {dir}.",
)
NARRATION = (
    "Let me take a look at how `{a}` fits in with the rest of {dir}.",
    "Now I'll move on to the next part and see what it does.",
    "I want to be sure that I understand the surrounding code before I change anything.",
    "Next I'm going to trace the calls from `{a}` through to `{b}`.",
    "That gives me a somewhat better picture, though there is still a fair amount to go through.",
    "I'll run this again so that I have fresh output to compare against.",
    "It is worth being methodical here, because a change in {dir} could affect several other places.",
    "Good, that is roughly what I expected to see.",
    "Before going further, I'd like to double-check {a}, just in case I missed something earlier.",
    "There are a few ways to approach this, and I'll weigh them once I have read a little more.",
    "I'm going to keep the changes as small as I can, so that they are easy to review.",
    "Let me check whether there is an error path around line {n} that I should know about.",
    "The output is fairly long, so I'll go through it piece by piece.",
    "With that in mind, the natural next step is to open the code around `{a}`.",
    "I'll come back to {dir} later if it turns out to matter.",
    "This is the kind of code where small details count, so I am reading it slowly rather than skimming.",
    "I should also see what the tests have to say about `{a}`, since they often show the intent.",
    "Okay, I think I have what I need from this part for now.",
    "My aim at this stage is simply to gather enough context to find the cause with some confidence.",
    "Let me continue with the remaining pieces in {dir}, starting with {a}.",
)
COMMANDS = (
    "python scripts/seed.py --only {a} --rows {n}",
    "pytest -q -k {a} --no-header",
    "make fixtures SET={a}",
    "python -m cProfile -s cumtime scripts/{a}.py",
    "alembic upgrade {a}",
    "npm run build -- --filter {a}",
    "python manage.py dumpdata {a} --indent 2",
)
FAILURES = (  # The command, and what stands before the telling words on their line, and those words.
    ("pytest tests/test_{b}.py -x", "E   AssertionError: ", "{a} returned {n} rows, expected {m}"),
    ("pytest tests/{dir} -k {b}", "E   AttributeError: ", "'NoneType' object has no attribute '{a}'"),
    ("python scripts/{b}.py --dry-run", "ModuleNotFoundError: ", "No module named 'shop.{a}'"),
    ("mypy src/{dir}/{b}.py", "src/{dir}/{b}.py:{n}: error: ", 'Name "{a}" is not defined'),
    ("alembic upgrade {b}", "psycopg.errors.UndefinedColumn: ", 'column "{a}" does not exist'),
    ("make {b}", "/usr/bin/ld: native.c:(.text+0x{n}): ", "undefined reference to `{a}'"),
    ("npm test -- {b}", "    TypeError: ", "Cannot read properties of undefined (reading '{a}')"),
    ("python manage.py check_{b}", "", "timed out after {n}s waiting for {a}"),
    ("ruff check src/{dir}/{b}.py", "src/{dir}/{b}.py:{n}:5: F821 ", "Undefined name `{a}`"),
    ("make verify TARGET={b}", "", "checksum of {a}.tar does not match the manifest"),
)
LOOP_COMMAND = "pytest -q"
LOOP_FAILURES = tuple(
    (LOOP_COMMAND, "E   " + kind, words)
    for kind, words in (
        ("AssertionError: ", "{a} returned {n} rows, expected {m}"),
        ("TypeError: ", "{a}() missing 1 required positional argument"),
        ("ValueError: ", "{n} is not a valid {a}"),
    )
)
MOST_OPEN_IN_THE_LOOP = 4
LOOKS = ("python scripts/show.py {a}", "make status", "ruff check src", "python -m shop.debug {a} --limit {n}")
PROGRAMS = ("alembic", "make", "mypy", "npm", "pytest", "python", "ruff")
PLAN_ITEMS = (
    "Add a regression test for {a}",
    "Move {a} behind the new interface",
    "Backfill the {a} rows in batches of {n}",
    "Remove the fallback from {a}",
    "Make {a} idempotent",
    "Update the docs for {a} and {b}",
    "Check who else relies on {a}",
)
LOG_LINES = (
    "INFO  shop.{a}: processed {n} records in {m} ms",
    "DEBUG shop.{a}: cache hit for key {n}:{m}",
    "tests/{dir}/test_{a}.py::test_{b} PASSED",
    "INFO  loading {a} from src/{dir}",
    "DEBUG pool: checked out connection {n}",
    "INFO  shop.{a}: {n} checked, 0 errors",
    "DeprecationWarning: {a} is deprecated, use {b}",
)
LAST_LINES = ("Finished in {n} ms with problems.", "Stopped after {n} steps.", "1 of {n} did not succeed.")
CODE_LINES = (
    "def {a}({b}, limit={n}):",
    "    {a} = {b}.get({n})",
    "    if not {a}:",
    "        raise ValueError({a})",
    "    return {a}({b})",
    "    # Kept for the callers in {dir}.",
)


@dataclass
class Failure:
    """It shows in each run of its command between two moments. The conversation lasts from 0 to 1."""

    command: str
    line: str
    start: float
    end: float


@dataclass
class Writer:
    shape: Shape
    amounts: Amounts
    chance: random.Random
    timeline: list[tuple[float, Call]] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    to_change: list[str] = field(default_factory=list)

    def __post_init__(self):
        names = ["_".join(pair) for pair in permutations(WORDS.split(), 2)]
        self.chance.shuffle(names)
        # Bulk draws on the common names only, so that it never holds a marker.
        self.common_names, self.unused_names = names[:300], names[300:]

    def blanks(self):
        a, b = self.chance.sample(self.common_names, 2)
        n, m = self.chance.sample(range(11, 900), 2)
        return {"a": a, "b": b, "n": n, "m": m, "dir": self.chance.choice(FOLDERS)}

    def unique_blanks(self):
        return self.blanks() | {"a": self.unused_names.pop(), "b": self.unused_names.pop()}

    def some(self, texts, number):
        return [self.chance.choice(texts).format(**self.blanks()) for _ in range(number)]

    def add(self, moment, *calls):
        self.timeline += [(moment, call) for call in calls]

    def new_file(self):
        path = f"src/{self.chance.choice(FOLDERS)}/{self.unused_names.pop()}.py"
        self.files[path] = "\n".join(["LIMIT = 1", *self.some(CODE_LINES, self.shape.file_lines), ""])
        return path

    def plant_files(self):
        for number in range(self.amounts.files_read + self.amounts.files_changed):
            path, moment = self.new_file(), self.chance.random()
            self.facts.append(Fact("file", path.rpartition("/")[2]))
            self.add(moment, Read(path))
            if number < self.amounts.files_changed:
                self.to_change.append(path)
                self.add(moment, Edit(path))

    def plant_commands(self):
        for _ in range(self.amounts.commands):
            blanks = self.unique_blanks()
            self.facts.append(Fact("command", blanks["a"]))
            self.add(self.chance.random(), Run(self.chance.choice(COMMANDS).format(**blanks)))

    def plant_failures(self):
        mended = self.amounts.mended_failures
        mended_kinds, open_in_the_loop = FAILURES, 0
        if self.shape.has_a_loop:
            mended_kinds, open_in_the_loop = LOOP_FAILURES, min(MOST_OPEN_IN_THE_LOOP, self.amounts.open_failures - 1)
        # They do not overlap, so the command passes after each. The loop's open failures come after them all.
        turn = 0.85 / mended
        for number in range(mended):
            start = (number + self.chance.uniform(0, 0.3)) * turn
            self.plant_failure(mended_kinds, start, start + 0.6 * turn)
        for _ in range(open_in_the_loop):
            self.plant_failure(LOOP_FAILURES, self.chance.uniform(0.86, 1))
        for _ in range(self.amounts.open_failures - open_in_the_loop):
            self.plant_failure(FAILURES, self.chance.random())

    def plant_failure(self, kinds, start, end=float("inf")):
        blanks = self.unique_blanks()
        command, before, words = (text.format(**blanks) for text in self.chance.choice(kinds))
        is_open = end > 1
        self.facts.append(Fact("failure", words, is_open))
        self.failures.append(Failure(command, before + words, start, end))
        self.add(start, Run(command))
        if not is_open:
            self.add(end, Run(command))

    def plant_plans(self):
        """Each revision drops an item, completes one and adds some."""
        texts, statuses = {}, {}

        def change(moment, number, status):
            statuses[number] = status
            items = [(texts[each], statuses[each]) for each in texts if statuses[each] != "deleted"]
            self.add(moment, Plan(number, texts[number], status, items))

        def add_item(moment):
            texts[len(texts) + 1] = self.chance.choice(PLAN_ITEMS).format(**self.unique_blanks())
            change(moment, len(texts), "pending")

        for _ in range(self.amounts.plan_items - 1):
            add_item(0.03)
        for moment in sorted(self.chance.uniform(0.1, 0.8) for _ in range(self.amounts.plan_revisions)):
            change(moment, min(number for number in texts if statuses[number] != "deleted"), "deleted")
            change(moment, min(number for number in texts if statuses[number] == "pending"), "completed")
            while sum(status != "deleted" for status in statuses.values()) < self.amounts.plan_items:
                add_item(moment)
        self.facts += [Fact("plan", texts[number]) for number in texts if statuses[number] != "deleted"]

    def add_bulk(self, size):
        others = [self.new_file() for _ in range(min(size, self.shape.other_files))]
        while len(self.timeline) < size:
            moment = self.chance.random()
            [kind] = self.chance.choices(list(self.shape.bulk), list(self.shape.bulk.values()))
            failing = self.failures_at(moment)
            if kind == "read":
                self.add(moment, Read(self.chance.choice(others)))
            elif kind == "edit" and len(self.timeline) + 2 <= size:
                path = self.chance.choice(self.to_change)
                self.add(moment, Read(path), Edit(path))
            elif kind == "loop":
                self.add(moment, Run(LOOP_COMMAND))
            elif kind == "retry" and failing:
                self.add(moment, Run(self.chance.choice(failing).command))
            elif kind == "look":
                self.add(moment, Run(*self.some(LOOKS, 1)))

    def failures_at(self, moment):
        return [failure for failure in self.failures if failure.start <= moment < failure.end]

    def play(self):
        """Put the calls in order and give each its result. Returns the files that have changed."""
        self.timeline.sort(key=lambda entry: entry[0])
        changed = {}
        for moment, call in self.timeline:
            match call:
                case Run():
                    self.give_output(call, moment)
                case Read(path):
                    call.content = changed.get(path, self.files[path])
                case Edit(path):
                    call.before = changed.get(path, self.files[path])
                    call.old = call.before.partition("\n")[0]
                    call.new = f"LIMIT = {int(call.old.split()[-1]) + 1}"
                    changed[path] = call.before.replace(call.old, call.new)
        return changed

    def give_output(self, run, moment):
        lines = self.some(LOG_LINES, self.shape.log_lines)
        for failure in self.failures_at(moment):
            if failure.command == run.command:
                lines.insert(int(len(lines) * self.chance.uniform(0.3, 0.7)), failure.line)
                run.code = 1
        if run.code:
            lines += self.some(LAST_LINES, 1)
        run.output = "\n".join(lines)

    def add_words(self):
        calls = [call for _, call in self.timeline]
        last = len(calls)
        if self.shape.finds_early:
            last = max(6, self.amounts.findings // 2)
        found = [[] for _ in calls]
        for _ in range(self.amounts.findings):
            found[self.chance.randrange(1, last)].append(self.finding())
        for call, findings in zip(calls, found, strict=True):
            sentences = []
            if self.chance.random() < self.shape.talk or (findings and self.shape.voice == "chatty"):
                sentences = self.remarks()
            for finding in findings:
                sentences.insert(self.chance.randint(0, len(sentences)), finding)
            call.say = " ".join(sentences)

    def finding(self):
        template = self.chance.choice(FINDINGS)
        claim = template.format(**self.unique_blanks())
        lead_in = self.chance.choice(LEAD_INS[self.shape.voice])
        if not lead_in and template[0].isalpha():
            claim = claim[0].upper() + claim[1:]
        self.facts.append(Fact("finding", claim))
        return f"{lead_in}{claim}."

    def remarks(self):
        if self.shape.voice == "terse":
            return self.some(TERSE_REMARKS, 1)
        if self.shape.voice == "plain":
            return self.some(NARRATION, 1)
        return [text.format(**self.blanks()) for text in self.chance.sample(NARRATION, self.chance.randint(4, 10))]


def conversation(shape, size):
    writer = Writer(SHAPES[shape], SIZES[size], random.Random(f"{shape} {size}"))
    writer.plant_files()
    writer.plant_commands()
    writer.plant_failures()
    writer.plant_plans()
    writer.add_bulk(size)
    changed_files = writer.play()
    writer.add_words()
    return Conversation([call for _, call in writer.timeline], writer.facts, writer.files, changed_files)
