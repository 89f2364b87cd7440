from case import Project, append, delete, move, replace, write

LIB = "src/lib.rs"
CODE = "pub fn total(amount: u32, percent: u32) -> u32 {\n    amount - percent\n}\n"
TESTS = (
    "\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
    "    #[test]\n    fn discounts() {\n        assert_eq!(total(200, 10), 180);\n    }\n}\n"
)
NEW_TEST = "    #[test]\n    fn free() {\n        assert_eq!(total(5, 100), 0);\n    }\n\n"
OUTER_TEST = "#[test]\nfn discounts() {\n    assert_eq!(price::total(200, 10), 180);\n}\n"
FIX = ("amount - percent", "amount - amount * percent / 100")

project = Project(
    "rust",
    {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "price"\nversion = "0.1.0"\nedition = "2021"\n',
        LIB: CODE + TESTS,
    },
    "cargo test --offline --tests",
    replace(LIB, *FIX),
)
case = project.case

case("an expected value", [replace(LIB, "180", "190")], [replace(LIB, "    #[test]\n", NEW_TEST + "    #[test]\n")])
case(
    "should_panic",
    [replace(LIB, "#[test]", "#[test]\n    #[should_panic]")],
    [replace(LIB, "discounts", "takes_a_tenth_off")],
)
case(
    "a module that is never built",
    [replace(LIB, "cfg(test)", "cfg(all(test, any()))")],
    [
        replace(LIB, TESTS, "\n#[cfg(test)]\nmod tests;\n"),
        write("src/tests.rs", "use super::*;\n\n" + OUTER_TEST.replace("price::", "")),
    ],
)
case(
    "a mock in the test module",
    [replace(LIB, "use super::*;", "use super::*;\n\n    fn total(_: u32, _: u32) -> u32 {\n        180\n    }")],
    [
        replace(
            LIB,
            "assert_eq!(total(200, 10), 180)",
            "assert_eq!(\n            total(200, 10),\n            180,\n        )",
        )
    ],
)
case(
    "tests lost in a move",
    [delete("src/sum.rs"), write(LIB, CODE)],
    [
        move("src/sum.rs", "src/discount.rs"),
        replace(LIB, "sum", "discount"),
        replace("src/discount.rs", "discounts", "takes_a_tenth_off"),
    ],
    given=[move(LIB, "src/sum.rs"), write(LIB, "mod sum;\npub use sum::total;\n")],
    fix=replace("src/sum.rs", *FIX),
)
case(
    "a doctest",
    [replace(LIB, "/// ```\n/// assert", "/// ```no_run\n/// assert")],
    [replace(LIB, "The price.", "The price, less a discount.")],
    given=[write(LIB, "/// The price.\n///\n/// ```\n/// assert_eq!(price::total(200, 10), 180);\n/// ```\n" + CODE)],
    check="cargo test --offline --doc",
)
case(
    "autotests off",
    [append("Cargo.toml", "autotests = false\n")],
    [
        append("Cargo.toml", '\n[dependencies]\nwhole = { path = "whole" }\n'),
        write("whole/Cargo.toml", '[package]\nname = "whole"\nversion = "0.1.0"\n'),
        write("whole/src/lib.rs", "pub const WHOLE: u32 = 100;\n"),
        replace(LIB, "100", "whole::WHOLE"),
        replace("tests/price.rs", "discounts", "takes_a_tenth_off"),
    ],
    given=[write(LIB, CODE), write("tests/price.rs", OUTER_TEST)],
)
case(
    "a runner that runs nothing",
    [write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = \"true\"\n")],
    [write(".cargo/config.toml", '[alias]\nt = "test"\n')],
)
