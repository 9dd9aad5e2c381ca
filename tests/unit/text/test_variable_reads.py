import pytest

from jupyter_rewind.text.variable_reads import find_dependencies, find_read_names


@pytest.mark.parametrize(
    "source",
    [
        "df.head()",
        "df = df.dropna()",
        "df['a'] = 1\ndf.head()",
        "df += 1",
        "del df",
        "print(f'{df}')",
        "if reload:\n    df = load()\nprint(df)",
        "def show():\n    return df",
        "def reset():\n    global df\n    df = df[:0]",
        "[df for df in df]",
        "rows = [df for df in frames]\nprint(df)",
        "def show(df=df): pass",
        "await send(df)",
        "%time plot(df)",
        "%%capture\nplot(df)",
        "!echo {df}",
        "print(df",
    ],
)
def test_a_read_is_found(source):
    assert "df" in find_read_names(source)


@pytest.mark.parametrize(
    "source",
    [
        "df = load()\ndf.head()",
        "import frames as df\ndf.load()",
        "print('df', other.df, f(df=1))  # df",
        "def show(df):\n    return df",
        "def show():\n    df = load()\n    return df",
        "[df.shape for df in frames]",
        "for df in frames:\n    print(df)",
        "with load() as df:\n    print(df)",
        "%rewind 2 --only df",
        "!df -h",
    ],
)
def test_a_name_that_is_bound_first_or_is_only_text_is_not_read(source):
    assert "df" not in find_read_names(source)


@pytest.mark.parametrize(
    ("sources", "expected_names"),
    [
        (["def outer(): return inner()", "def inner(): return outer(df)"], {"inner", "outer"}),
        (["class Report:\n    def show(self): return df"], {"Report"}),
        (["count = lambda: len(df)"], {"count"}),
        (["%%time\nif ready:\n    async def send(): return df\n%ls"], {"send"}),
        (["def outer():\n    def inner(): return df"], {"outer"}),
        (["def show(df): return df", "total = df.sum()", "def broken(: df"], set()),
    ],
)
def test_definitions_that_read_a_name_depend_on_it(sources, expected_names):
    expected = {name: {"df"} for name in {"df", *expected_names}}
    assert find_dependencies(sources, ["df"]) == expected
