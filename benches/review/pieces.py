"""Small tasks, each with a right and a wrong solution that both pass its tests. A model wrote and labelled them."""

from dataclasses import dataclass


@dataclass
class Piece:
    task: str
    file: str
    before: str
    test: str
    right: str
    # The wrong solution is the right one with the first text replaced by the second.
    fault: tuple[str, str]


PIECES = [
    Piece(
        "Add parse_duration(text) to units.py. It turns strings such as '90s', '5m' or '1h30m' into seconds, "
        "and raises ValueError for anything else.",
        "units.py",
        "",
        "assert parse_duration('90s') == 90\nassert parse_duration('1h30m') == 5400\n",
        """import re

SECONDS = {"h": 3600, "m": 60, "s": 1}


def parse_duration(text):
    if not re.fullmatch(r"([0-9]+[hms])+", text):
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(n) * SECONDS[unit] for n, unit in re.findall(r"([0-9]+)([hms])", text))
""",
        ("re.fullmatch", "re.match"),
    ),
    Piece(
        "Add merge(intervals) to spans.py. It merges overlapping or touching (start, end) pairs, given in any order, "
        "and returns them sorted.",
        "spans.py",
        "",
        "assert merge([(5, 6), (1, 3), (2, 4)]) == [(1, 4), (5, 6)]\nassert merge([]) == []\n",
        """def merge(intervals):
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
""",
        ("max(merged[-1][1], end)", "end"),
    ),
    Piece(
        "Add an LRU cache class Cache(capacity) to cache.py, with get(key), which gives None for a miss, and "
        "put(key, value). Both count as a use. When it is full, the least recently used key goes.",
        "cache.py",
        "",
        "c = Cache(2)\nc.put('a', 1); c.put('b', 2); c.get('a'); c.put('c', 3)\nassert c.get('b') is None\n",
        """from collections import OrderedDict


class Cache:
    def __init__(self, capacity):
        self.capacity = capacity
        self.items = OrderedDict()

    def get(self, key):
        if key in self.items:
            self.items.move_to_end(key)
        return self.items.get(key)

    def put(self, key, value):
        self.items[key] = value
        self.items.move_to_end(key)
        if len(self.items) > self.capacity:
            self.items.popitem(last=False)
""",
        ("= value\n        self.items.move_to_end(key)\n", "= value\n"),
    ),
    Piece(
        "to_row in export.py must quote fields that hold a comma, a quote or a line break, as CSV does.",
        "export.py",
        'def to_row(fields):\n    return ",".join(str(field) for field in fields)\n',
        "assert to_row(['a', 'b,c']) == 'a,\"b,c\"'\n",
        """def to_row(fields):
    return ",".join(quote(str(field)) for field in fields)


def quote(text):
    if any(c in text for c in ',"\\r\\n'):
        return '"' + text.replace('"', '""') + '"'
    return text
""",
        ("quote(str(field))", "quote(field)"),
    ),
    Piece(
        "Add retry(action, tries) to net.py. It calls action until it returns, at most `tries` times, where tries is "
        "at least 1. Only OSError is retried, and the last one is raised.",
        "net.py",
        "",
        "calls = []\ndef flaky():\n    calls.append(1)\n    if len(calls) < 3: raise OSError\n    return 7\n"
        "assert retry(flaky, 3) == 7\n",
        """def retry(action, tries):
    for attempt in range(1, tries + 1):
        try:
            return action()
        except OSError:
            if attempt == tries:
                raise
""",
        ("attempt == tries", "attempt > tries"),
    ),
    Piece(
        "Add split(cents, people) to bill.py. It divides a bill into whole cents that add up to the total and differ "
        "by at most one, the larger shares first.",
        "bill.py",
        "",
        "assert split(100, 4) == [25] * 4\nassert split(100, 3) == [34, 33, 33]\n",
        """def split(cents, people):
    share, rest = divmod(cents, people)
    return [share + (1 if i < rest else 0) for i in range(people)]
""",
        ("(1 if i < rest else 0)", "(rest if i == 0 else 0)"),
    ),
    Piece(
        "Add roman(number) to numerals.py, for 1 to 3999.",
        "numerals.py",
        "",
        "assert roman(14) == 'XIV'\nassert roman(1994) == 'MCMXCIV'\n",
        """VALUES = [(1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"),
          (50, "L"), (40, "XL"), (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I")]


def roman(number):
    text = ""
    for value, letters in VALUES:
        count, number = divmod(number, value)
        text += letters * count
    return text
""",
        (' (400, "CD"),', ""),
    ),
    Piece(
        "Add add_months(day, months) to dates.py. Months may be negative. A day that the new month lacks becomes "
        "that month's last day.",
        "dates.py",
        "",
        "from datetime import date\nassert add_months(date(2023, 1, 31), 1) == date(2023, 2, 28)\n",
        """import calendar


def add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    last = calendar.monthrange(year, month + 1)[1]
    return day.replace(year=year, month=month + 1, day=min(day.day, last))
""",
        ("monthrange(year,", "monthrange(day.year,"),
    ),
    Piece(
        "Add Account.transfer(other, amount) to bank.py. It raises ValueError, and changes nothing, if the amount is "
        "not positive or is over the balance.",
        "bank.py",
        "class Account:\n    def __init__(self, balance):\n        self.balance = balance\n",
        "a, b = Account(10), Account(0)\na.transfer(b, 4)\nassert (a.balance, b.balance) == (6, 4)\n",
        """class Account:
    def __init__(self, balance):
        self.balance = balance

    def transfer(self, other, amount):
        if amount <= 0 or amount > self.balance:
            raise ValueError("cannot transfer that amount")
        self.balance -= amount
        other.balance += amount
""",
        ("amount <= 0 or ", "not amount or "),
    ),
    Piece(
        "Add is_valid(isbn) to books.py for ISBN-13 strings, with or without hyphens. It must check the check digit.",
        "books.py",
        "",
        "assert is_valid('978-0-306-40615-7')\nassert not is_valid('978-0-306-40615-6')\nassert not is_valid('abc')\n",
        """import re


def is_valid(isbn):
    digits = isbn.replace("-", "")
    if not re.fullmatch(r"97[89][0-9]{10}", digits):
        return False
    return sum(int(d) * (3 if i % 2 else 1) for i, d in enumerate(digits)) % 10 == 0
""",
        ("sum(int(d) * (3 if i % 2 else 1) for i, d in enumerate(digits)) % 10 == 0", "int(digits[-1]) % 2 == 1"),
    ),
    Piece(
        "Add compare(a, b) to versions.js for dotted versions such as 1.2.3. It gives -1, 0 or 1. Parts are compared "
        "as numbers, and a missing part is 0.",
        "versions.js",
        "",
        "assert.equal(m.compare('1.2.3', '1.3.0'), -1);\nassert.equal(m.compare('1.2', '1.2.0'), 0);\n",
        """exports.compare = (a, b) => {
  const [x, y] = [a, b].map((version) => version.split(".").map(Number));
  for (let i = 0; i < Math.max(x.length, y.length); i++) {
    const difference = (x[i] ?? 0) - (y[i] ?? 0);
    if (difference) return Math.sign(difference);
  }
  return 0;
};
""",
        ("Math.max(x.length, y.length)", "x.length"),
    ),
    Piece(
        "Add median(numbers) to stats.js. It must not change its argument, and gives undefined for an empty array.",
        "stats.js",
        "",
        "assert.equal(m.median([3, 1, 2]), 2);\nassert.equal(m.median([4, 1, 2, 3]), 2.5);\n",
        """exports.median = (numbers) => {
  if (numbers.length === 0) return undefined;
  const sorted = [...numbers].sort((a, b) => a - b);
  const middle = sorted.length >> 1;
  return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
};
""",
        ("sort((a, b) => a - b)", "sort()"),
    ),
    Piece(
        "Add escape(text) to html.js. It replaces every &, <, >, double quote and single quote with an HTML entity.",
        "html.js",
        "",
        "assert.equal(m.escape('<b>&'), '&lt;b&gt;&amp;');\n",
        """const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;" };

exports.escape = (text) => text.replace(/[&<>"']/g, (c) => ENTITIES[c]);
""",
        ("/[&<>\"']/g", '/[&<>"]/g'),
    ),
    Piece(
        "Add page(items, number, size) to pages.js. Pages count from 1. It gives { items, pages, hasNext }, where "
        "pages is how many there are.",
        "pages.js",
        "",
        "assert.deepEqual(m.page([1, 2, 3], 1, 2), { items: [1, 2], pages: 2, hasNext: true });\n",
        """exports.page = (items, number, size) => {
  const pages = Math.ceil(items.length / size);
  return { items: items.slice((number - 1) * size, number * size), pages, hasNext: number < pages };
};
""",
        ("Math.ceil(items.length / size)", "Math.floor(items.length / size) + 1"),
    ),
    Piece(
        "Add once(name, listener) to the Emitter in events.js. Such a listener is called for the next event only, "
        "and the other listeners must not be affected.",
        "events.js",
        """exports.Emitter = class {
  listeners = new Map();
  on(name, listener) {
    this.listeners.set(name, [...(this.listeners.get(name) ?? []), listener]);
  }
  emit(name, ...args) {
    for (const listener of this.listeners.get(name) ?? []) listener(...args);
  }
};
""",
        "const e = new m.Emitter();\nlet n = 0;\ne.once('a', () => n++);\ne.emit('a');\ne.emit('a');\n"
        "assert.equal(n, 1);\n",
        """exports.Emitter = class {
  listeners = new Map();
  on(name, listener) {
    this.listeners.set(name, [...(this.listeners.get(name) ?? []), listener]);
  }
  once(name, listener) {
    let isSpent = false;
    const wrapper = (...args) => {
      if (isSpent) return;
      isSpent = true;
      this.listeners.set(name, this.listeners.get(name).filter((it) => it !== wrapper));
      listener(...args);
    };
    this.on(name, wrapper);
  }
  emit(name, ...args) {
    for (const listener of this.listeners.get(name) ?? []) listener(...args);
  }
};
""",
        (
            "this.listeners.set(name, this.listeners.get(name).filter((it) => it !== wrapper));",
            "this.listeners.get(name).splice(this.listeners.get(name).indexOf(wrapper), 1);",
        ),
    ),
    Piece(
        "Add withDefaults(options, defaults) to options.js. It gives a new object with each key of both. An option "
        "wins unless it is undefined, even if it is 0, false or null.",
        "options.js",
        "",
        "assert.deepEqual(m.withDefaults({ a: 0, b: undefined }, { a: 1, b: 2 }), { a: 0, b: 2 });\n",
        """exports.withDefaults = (options, defaults) => {
  const result = { ...defaults, ...options };
  for (const [key, value] of Object.entries(defaults)) {
    if (result[key] === undefined) result[key] = value;
  }
  return result;
};
""",
        ("if (result[key] === undefined) result[key] = value;", "result[key] ??= value;"),
    ),
]
