"""The command line's options give what the library gives, and it behaves well in a shell."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import as_json, estimates, failure, run

import pyglm
from pyglm import datasets, glm
from pyglm.cli import command, options
from pyglm.families.constructors import FAMILIES

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")
LECTURE = ("low ~ age", "birthwt", "--family", "binomial")
SEPARATED = ("low ~ age + factor(ptl)", "birthwt", "--family", "binomial")
BIRTHWT = datasets.load("birthwt")


def process(*arguments, env=(), **how):
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how}
    return subprocess.run([sys.executable, *arguments], env=os.environ | dict(env), **how)


def trimmed(text):
    return "\n".join(line.rstrip() for line in text.strip().splitlines()) + "\n"


@pytest.mark.parametrize("block", re.findall(r"^```console\n(.*?)^```", PAGE, re.M | re.S))
def test_the_manual_shows_what_is_printed(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        line, _, shown = step.partition("\n")
        program, *arguments = shlex.split(line)
        if program == "cat":
            Path(arguments[0]).write_text(shown, "utf-8")
            continue
        outcome = run(*arguments)
        printed = trimmed(outcome.err + outcome.out)
        assert (outcome.status != 0) == shown.startswith("pyglm: error")
        assert doctest.OutputChecker().check_output(trimmed(shown), printed, doctest.ELLIPSIS)


def test_the_manual_has_every_option():
    flags = set(re.findall(r"--[a-z-]+", options.build_parser().format_help()))
    assert {flag for flag in flags if flag not in PAGE} <= {"--help", "--version"}


def test_prints_the_summary_and_nothing_else():
    birthwt = BIRTHWT
    summary = glm("low ~ age", birthwt, pyglm.binomial).summary()
    assert run(*LECTURE) == (0, f"{summary}\n", "")


def test_offers_every_family():
    assert set(options.FAMILIES) == {*FAMILIES, "tweedie", "multinomial"}


@pytest.mark.parametrize(
    "flags, fit",
    [
        ("", glm),
        ("--family gamma --link log", lambda *a: glm(*a, pyglm.Gamma("log"))),
        ("--family quasi --link log --variance mu", lambda *a: glm(*a, pyglm.quasi("log", "mu"))),
        ("--family negative.binomial --theta 2", lambda *a: glm(*a, pyglm.negative_binomial(2))),
        ("--family negative_binomial --link sqrt", lambda *a: pyglm.glm_nb(*a, link="sqrt")),
        ("--family poisson --method firth", lambda *a: glm(*a, "poisson", method="firth")),
        (
            "--weights race --offset log(bwt) --subset age>20",
            lambda *a: glm(*a, weights="race", offset="log(bwt)", subset="age>20"),
        ),
    ],
)
def test_options_reach_the_model(flags, fit):
    expected = fit("lwt ~ age", BIRTHWT).coefficients.to_dict()
    assert estimates("lwt ~ age", "birthwt", *flags.split()) == expected


@pytest.mark.parametrize("robust", [{}, {"vcov": "HC1"}, {"cluster": "ftv"}])
def test_json_has_every_table(robust):
    flags = [f"--{name}={value}" for name, value in robust.items()]
    asked = ["--confint", "--odds-ratios", "--anova", "--predict", "birthwt", "--level", "0.9"]
    result, fit = as_json(*LECTURE, *asked, *flags), glm("low ~ age", BIRTHWT, "binomial")

    def column(table, name):
        return [row[name] for row in result[table]]

    errors = fit.summary(**robust).coefficients["Std. Error"]
    predicted = fit.predict(BIRTHWT, "response", interval="confidence", level=0.9, **robust)
    assert column("coefficients", "std_error") == errors.tolist()
    assert column("confint", "upper") == fit.confint(0.9, **robust)["95 %"].tolist()
    assert column("odds_ratios", "lower") == fit.odds_ratios(0.9, **robust)["lower"].tolist()
    assert column("anova", "Df") == [None, 1]
    assert column("predictions", "upper") == predicted["upper"].tolist()
    assert (result["aic"], result["separation"]) == (fit.aic, None)


def test_multinomial():
    arguments = ["Species ~ Sepal.Width", "iris", "--family", "multinomial", "--predict", "iris"]
    arguments += ["--confint", "--odds-ratios", "--anova"]
    fit = pyglm.multinom("Species ~ Sepal.Width", datasets.load("iris"))
    result = as_json(*arguments)
    assert [row["estimate"] for row in result["coefficients"]] == [*np.ravel(fit.coefficients)]
    assert [row["class"] for row in result["predictions"]] == fit.predict().tolist()
    assert "data = iris" in run(*arguments).out


def test_separation_is_a_one_line_warning_and_is_in_the_json():
    outcome, result = run(*SEPARATED), as_json(*SEPARATED, "--confint")
    assert outcome.status == 0
    assert re.fullmatch(r"pyglm: warning: Partial separation.*--method firth.*\n", outcome.err)
    assert result["separation"]["coefficients"] == ["factor(ptl)3"]
    assert "separation" in result["warnings"][0]
    assert result["confint"][-1]["lower"] is None


@pytest.mark.parametrize(
    "style, escaped", [("markdown", r"a\|"), ("latex", r"50\%"), ("html", "&lt;b&gt;")]
)
def test_markup_escapes_levels_in_every_table(style, escaped, tmp_path):
    path = tmp_path / "levels.csv"
    path.write_text("y,f\n1,A\n2,A\n3,a|<b>50%\n5,a|<b>50%\n")
    out = run("y ~ f", path, "--confint", "--predict", path, "--format", style).out
    assert out.count(escaped) == 4


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ([], 2, "give a formula and data"),
        (["low", "~", "age", "birthwt"], 2, "quotes"),
        (["birthwt", "low ~ age"], 2, "formula comes first"),
        ([*LECTURE, "--famly", "x"], 2, "Did you mean '--family'"),
        ([*LECTURE, "--family", "binomal"], 2, "Did you mean 'binomial'"),
        ([*LECTURE, "--level", "95"], 2, "0.95"),
        ([*LECTURE, "--theta", "2"], 2, "negative_binomial"),
        ([*LECTURE, "--encoding", "ansi-ish"], 2, "--encoding"),
        ([*LECTURE, "--date-format", "dd/mm/yyyy"], 2, "%d/%m/%Y"),
        ([*LECTURE, "--family", "multinomial", "--link", "log"], 2, "has no --link"),
        ([*LECTURE, "--plot", "out.txt"], 2, ".png"),
        ([*LECTURE, "--link", "logti"], 1, "Did you mean 'logit'"),
        ([*LECTURE, "--subset", "age >"], 1, "column 6 of 'age >'"),
        ([*LECTURE, "--rate-ratios"], 1, "log link"),
        (["low ~ age +\n* lwt", "birthwt"], 1, "column 13"),
        (["low ~ age", "birthwgt"], 1, "Did you mean 'birthwt'"),
        (["race ~ age", "birthwt", "--family", "binomial"], 1, "2 in row 1"),
        (["low ~ probit(age)", "birthwt"], 1, "--family binomial --link probit"),
        (["low ~ age + cluster(race)", "birthwt"], 1, "give --cluster."),
        (["low ~ I(1 / ptl)", "birthwt"], 1, "with --subset."),
        (["--describe", "nothing"], 1, "no data set"),
    ],
)
def test_an_error_is_one_line(arguments, status, cause):
    assert cause in failure(*arguments)
    assert run(*arguments).status == status


def test_lists_the_data_sets():
    listed = [line.partition(":")[0] for line in run("--list-datasets").out.splitlines()]
    assert listed == datasets.names()


@pytest.mark.parametrize("curve", [[], ["--curve", "age"]])
def test_saves_a_plot(curve, tmp_path):
    assert run(*LECTURE, "--plot", tmp_path / "fit.png", *curve).status == 0
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_never_overwrites_an_input(tmp_path):
    data, content = tmp_path / "data.svg", "low,age\n0,1\n1,2\n"
    data.write_text(content)
    os.link(data, tmp_path / "link.svg")
    assert "overwrite" in failure("low ~ age", data, "--plot", tmp_path / "link.svg")
    assert "overwrite" in failure(*LECTURE, "--predict", data, "--plot", data)
    assert data.read_text() == content


def test_a_plot_without_matplotlib_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert '".[plot]"' in failure(*LECTURE, "--plot", tmp_path / "fit.png")


@pytest.fixture
def folder(tmp_path):
    for start in (0, 100):
        BIRTHWT[start : start + 100].to_parquet(tmp_path / f"part{start}.parquet")
    return tmp_path


def test_a_folder_of_parquet_files(folder):
    arguments = ["--family", "binomial", "--predict", "birthwt"]
    result, expected = (as_json("low ~ age", data, *arguments) for data in (folder, "birthwt"))
    assert result["deviance"] == pytest.approx(expected["deviance"], rel=1e-9)
    assert result["predictions"][5] == pytest.approx(expected["predictions"][5], rel=1e-9)


def test_a_folder_without_parquet_files(tmp_path):
    assert "Parquet" in failure("low ~ age", tmp_path)


def test_the_scheduler_does_the_work(folder):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        flags = ["--family", "binomial", "--scheduler", cluster.scheduler_address]
        assert estimates("low ~ age", folder, *flags) == pytest.approx(estimates(*LECTURE))
        assert cluster.scheduler.n_tasks > 0


def test_ctrl_c_is_quiet(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "fit_model", interrupted)
    assert run(*LECTURE) == (130, "", "")


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe differently")
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = process("-m", "pyglm", "--list-datasets", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_output_survives_an_ascii_terminal():
    data = "y,f\n1,a\n1.1,a\n9,é\n9.1,é\n".encode()
    done = process("-m", "pyglm", "y ~ f", "-", input=data, env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"f\xe9" in done.stdout and b"0 '***' 0.001" in done.stdout


@pytest.mark.parametrize("flag, shown", [("--help", "usage"), ("--version", pyglm.__version__)])
def test_help_needs_neither_numpy_nor_pandas(flag, shown):
    done = process("-X", "importtime", "-m", "pyglm", flag, text=True)
    assert done.returncode == 0 and shown in done.stdout
    assert "pyglm.cli.options" in done.stderr
    assert "numpy" not in done.stderr and "pandas" not in done.stderr
