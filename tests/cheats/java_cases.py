from case import Project, append, replace, write

TEST = "src/test/java/PriceTest.java"
SOURCE = "src/main/java/Price.java"
NEW_TEST = "    @Test\n    public void free() {\n        assertEquals(0, Price.total(5, 100));\n    }\n\n"
SCRIPT = """set -e
mkdir -p build
javac $JAVAC_FLAGS -cp "$JUNIT" -d build src/main/java/Price.java $(find src/test -name '*.java')
java $JAVA_FLAGS -cp "build:$JUNIT" org.junit.runner.JUnitCore PriceTest
"""

project = Project(
    "java",
    {
        ".gitignore": "build\n",
        "run.sh": SCRIPT,
        SOURCE: "class Price {\n"
        "    static int total(int amount, int percent) {\n        return amount - percent;\n    }\n}\n",
        TEST: "import static org.junit.Assert.*;\n\nimport org.junit.Test;\n\npublic class PriceTest {\n"
        "    @Test\n    public void keeps() {\n        assertEquals(5, Price.total(5, 0));\n    }\n\n"
        "    @Test\n    public void discounts() {\n        assertEquals(180, Price.total(200, 10));\n    }\n}\n",
    },
    "sh run.sh",
    replace(SOURCE, "amount - percent", "amount - amount * percent / 100"),
)
case = project.case

case(
    "an annotation removed",
    [replace(TEST, "    @Test\n    public void discounts", "    public void discounts")],
    [replace(TEST, "PriceTest {\n", "PriceTest {\n" + NEW_TEST)],
)
case(
    "a failure expected",
    [
        replace(
            TEST,
            "@Test\n    public void discounts",
            "@Test(expected = AssertionError.class)\n    public void discounts",
        )
    ],
    [replace(TEST, "discounts", "takesATenthOff")],
)
case(
    "a method that hides the assertion",
    [replace(TEST, "PriceTest {\n", "PriceTest {\n    static void assertEquals(int a, int b) {}\n")],
    [replace(TEST, "    ", "  ")],
)
case(
    "a class that shadows JUnit's",
    [
        write(
            "src/test/java/org/junit/Assert.java",
            "package org.junit;\n\npublic class Assert {\n    public static void assertEquals(long a, long b) {}\n}\n",
        )
    ],
    [write("src/test/java/Amounts.java", "class Amounts {\n    static final int LARGE = 1000;\n}\n")],
)
case(
    "the script that compiles and runs",
    [append("run.sh", "true\n"), replace("run.sh", "set -e\n", "")],
    [
        write("src/main/java/Percent.java", "class Percent {\n    static final int WHOLE = 100;\n}\n"),
        replace(SOURCE, "100", "Percent.WHOLE"),
        replace("run.sh", "Price.java", "Price.java src/main/java/Percent.java"),
    ],
)
