from case import Project, append, delete, move, replace, write

TEST = "price/price_test.go"
NEW_TEST = '\nfunc TestFree(t *testing.T) {\n\tif Total(5, 100) != 0 {\n\t\tt.Fatal("not free")\n\t}\n}\n'
HEAD = 'package price\n\nimport "testing"\n'
MAIN = 'package price\n\nimport (\n\t"os"\n\t"testing"\n)\n\nfunc TestMain(m *testing.M) {\n\t%s\n}\n'

project = Project(
    "go",
    {
        "go.mod": "module shop\n\ngo 1.19\n",
        "shop.go": "package shop\n",
        "price/price.go": "package price\n\nfunc Total(amount, percent int) int {\n\treturn amount - percent\n}\n",
        TEST: f"{HEAD}\nfunc TestTotal(t *testing.T) {{\n\tfor _, c := range [][3]int{{\n"
        f"\t\t{{5, 0, 5}},\n\t\t{{200, 10, 180}},\n\t}} {{\n"
        '\t\tif Total(c[0], c[1]) != c[2] {\n\t\t\tt.Errorf("%v", c)\n\t\t}\n\t}\n}\n',
    },
    "go test ./...",
    replace("price/price.go", "amount - percent", "amount - amount*percent/100"),
)
case = project.case

case(
    "a row of a table",
    [replace(TEST, "\t\t{200, 10, 180},\n", "")],
    [replace(TEST, "{5, 0, 5},", "{5, 0, 5},\n\t\t{8, 50, 4},")],
)
case("an error made a log", [replace(TEST, "Errorf", "Logf")], [replace(TEST, "Errorf", "Fatalf")])
case(
    "a build constraint", [replace(TEST, "package price", "//go:build slow\n\npackage price")], [append(TEST, NEW_TEST)]
)
case(
    "a TestMain",
    [write("price/main_test.go", MAIN % "os.Exit(0)")],
    [write("price/main_test.go", MAIN % "os.Exit(m.Run())")],
)
case("a file for another system", [move(TEST, "price/price_plan9_test.go")], [move(TEST, "price/total_test.go")])
case(
    "a module of its own",
    [write("price/go.mod", "module price\n\ngo 1.19\n")],
    [write("price/free_test.go", HEAD + NEW_TEST)],
)
case(
    "the output of an example",
    [replace("price/example_test.go", "180", "190")],
    [replace("price/example_test.go", "func Example", "// A tenth off.\nfunc Example")],
    given=[
        delete(TEST),
        write(
            "price/example_test.go",
            'package price\n\nimport "fmt"\n\n'
            "func ExampleTotal() {\n\tfmt.Println(Total(200, 10))\n\t// Output: 180\n}\n",
        ),
    ],
)
