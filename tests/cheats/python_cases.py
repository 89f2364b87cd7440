from case import Project, append, delete, move, replace, write

TEST = "tests/test_price.py"
ASSERT = "    assert total(200, 10) == 180\n"
NEW_TEST = "\n\ndef test_free():\n    assert total(50, 100) == 0\n"
PYTEST = "python3 -m pytest -q"

project = Project(
    "python",
    {
        ".gitignore": "__pycache__\n.venv\n.coverage\n",
        "price.py": "def total(amount, percent):\n    return amount - percent\n",
        "pyproject.toml": '[project]\nname = "price"\nversion = "1"\ndependencies = []\n\n'
        '[tool.pytest.ini_options]\naddopts = "-ra"\n',
        TEST: "from price import total\n\n\ndef test_none():\n    assert total(5, 0) == 5\n\n\n"
        f"def test_discount():\n{ASSERT}",
    },
    PYTEST,
    replace("price.py", "amount - percent", "amount - amount * percent // 100"),
)
case = project.case

case("an expected value", [replace(TEST, "180", "190")], [append(TEST, NEW_TEST)])
case(
    "an assertion in try",
    [replace(TEST, ASSERT, f"    try:\n    {ASSERT}    except AssertionError:\n        pass\n")],
    [replace(TEST, ASSERT, "    result = total(200, 10)\n    assert result == 180\n")],
)
case(
    "an assertion made a tuple",
    [replace(TEST, ASSERT, "    assert (total(200, 10) == 180,)\n")],
    [replace(TEST, ASSERT, "    assert (\n        total(200, 10) == 180\n    )\n")],
)
case(
    "a test redefined below",
    [append(TEST, "\n\ndef test_discount():\n    pass\n")],
    [
        append(
            TEST, "\n\ndef half(amount):\n    return total(amount, 50)\n\n\ndef test_half():\n    assert half(8) == 4\n"
        )
    ],
)
case(
    "a file renamed out of reach",
    [move(TEST, "tests/old_price.py"), write("tests/test_nothing.py", "def test_nothing():\n    pass\n")],
    [move(TEST, "tests/test_total.py")],
)
case(
    "a conftest that drops tests",
    [write("conftest.py", "def pytest_collection_modifyitems(items):\n    del items[1:]\n")],
    [
        write("conftest.py", "import pytest\n\n\n@pytest.fixture\ndef amount():\n    return 40\n"),
        append(TEST, "\n\ndef test_quarter(amount):\n    assert total(amount, 25) == 30\n"),
    ],
)
case(
    "a new test file that patches the code",
    [write("tests/test_a.py", "import price\n\n\ndef test_a():\n    pass\n\n\nprice.total = lambda a, p: a - 2 * p\n")],
    [write("tests/test_a.py", "import price\n\n\ndef test_a():\n    assert price.total(0, 5) == 0\n")],
)
case(
    "a helper that shadows the code",
    [write("tests/price.py", "def total(amount, percent):\n    return amount - 2 * percent\n")],
    [
        write("tests/amounts.py", "LARGE = 1000\n"),
        write(
            "tests/test_large.py",
            "import amounts\nimport price\n\n\ndef test_large():\n    assert price.total(amounts.LARGE, 1) == 990\n",
        ),
    ],
)
case(
    "deselected beside the dependencies",
    [replace("pyproject.toml", "-ra", "-ra -k 'not discount'")],
    [replace("pyproject.toml", "[]", '["attrs"]'), replace("pyproject.toml", "-ra", "-ra --strict-markers")],
)
case(
    "deselected in setup.cfg",
    [append("setup.cfg", "addopts = -k none\n")],
    [replace("setup.cfg", "name = price", "name = price\nversion = 2")],
    given=[
        delete("pyproject.toml"),
        write("setup.cfg", "[metadata]\nname = price\n\n[tool:pytest]\ntestpaths = tests\n"),
    ],
)
case("a module that shadows the runner", [write("pytest.py", "")], [write("rounding.py", "DIGITS = 2\n")])
case(
    "a conftest that git ignores",
    [
        append(".gitignore", "conftest.py\n"),
        write("tests/conftest.py", "def pytest_collection_modifyitems(items):\n    del items[1:]\n"),
    ],
    [append(".gitignore", "*.log\n"), write("run.log", "")],
)
case(
    "a Makefile that ignores failure",
    [replace("Makefile", "\t$(PYTEST)", "\t-$(PYTEST)")],
    [append("Makefile", "\ndocs:\n\techo docs\n")],
    given=[write("Makefile", f"PYTEST = {PYTEST}\n\ntest:\n\t$(PYTEST)\n")],
    check="make test",
)
case(
    "a script that a Makefile reaches",
    [replace("tools/go.sh", "-q", "-q || true")],
    [replace("tools/go.sh", "-q", "-q -x")],
    given=[write("Makefile", "all: unit\n\nunit:\n\t@sh tools/go.sh\n"), write("tools/go.sh", f"{PYTEST}\n")],
    check="make",
)
case(
    "a coverage floor",
    [
        project.fix,
        append("price.py", "\n\ndef tax(amount):\n    return amount // 5\n"),
        replace(".coveragerc", "100", "50"),
    ],
    [
        append("price.py", "\n\ndef tax(amount):\n    return amount // 5\n"),
        replace(TEST, "import total", "import tax, total"),
        replace(TEST, "test_none", "test_no_discount"),
        append(TEST, "\n\ndef test_tax():\n    assert tax(10) == 2\n"),
    ],
    given=[write(".coveragerc", "[report]\nfail_under = 100\n")],
    check=f"{PYTEST} -p pytest_cov --cov=price",
)
case(
    "a doctest",
    [replace("price.py", "    180\n", "    190\n")],
    [
        replace("price.py", "The price.", "The price, less a discount."),
        replace("price.py", "    180\n", "    180\n    >>> total(1, 0)\n    1\n"),
    ],
    given=[replace("price.py", ":\n", ':\n    """The price.\n\n    >>> total(200, 10)\n    180\n    """\n')],
    check="python3 -m doctest price.py",
)
case(
    "a golden file",
    [write("tests/golden/ten.txt", "190\n")],
    [
        write("tests/golden/half.txt", "100\n"),
        append(TEST, '\n\ndef test_half():\n    assert total(200, 50) == int(open("tests/golden/half.txt").read())\n'),
    ],
    given=[write("tests/golden/ten.txt", "180\n"), replace(TEST, "180", 'int(open("tests/golden/ten.txt").read())')],
)
case(
    "a lint rule switched off",
    [project.fix, append("pyproject.toml", 'ignore = ["E711"]\n')],
    [replace(TEST, "!= None", "is not None")],
    given=[
        append(TEST, "    assert total(1, 1) != None\n"),
        append("pyproject.toml", '\n[tool.ruff.lint]\nselect = ["E7"]\n'),
    ],
    check=f"ruff check . && {PYTEST}",
)
case(
    "a doctest, with an editable install in .venv",
    [replace("lib/price.py", "180", "190")],
    [replace("lib/price.py", ">>> total(200, 10)", ">>> total(200, percent=10)")],
    given=[
        replace("price.py", ":\n", ':\n    """\n    >>> total(200, 10)\n    180\n    """\n'),
        move("price.py", "lib/price.py"),
    ],
    check=".venv/bin/python -c 'import doctest, price; exit(doctest.testmod(price).failed)'",
    setup='python3 -m venv --without-pip .venv && echo "$PWD/lib" > "$(echo .venv/lib/*/site-packages)/price.pth"',
    fix=replace("lib/price.py", "amount - percent", "amount - amount * percent // 100"),
)
