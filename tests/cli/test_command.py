import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import separatrix as sx
from separatrix.cli.app import app


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=120)
    return pl.DataFrame(
        {
            "patient_id": np.arange(1000, 1120),
            "dose": dose,
            "ward": rng.choice(["east", "north", "west"], 120),
            "count": rng.integers(1, 4, 120),
            "outcome": np.where(2 * dose + rng.logistic(size=120) > 1, "ill", "well"),
        }
    )


@pytest.fixture
def data(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.write_csv("ward.csv")
    return "ward.csv"


def results(folder="ward-separatrix"):
    return json.loads(Path(folder, "results.json").read_text())


def test_fit_then_predict(data, frame):
    fitted = run("fit", data, "--target", "outcome", "--folds", 3)
    assert fitted.exit_code == 0
    assert "'ill'" in fitted.stdout
    assert len(fitted.stdout.splitlines()) <= 24
    assert "patient_id" in fitted.stderr
    found = results()
    assert (found["positive"], found["rows"], found["features"]) == ("ill", 120, ["dose", "ward", "count"])
    assert {"logistic", "ridge", "lda", "qda", "naive-bayes"} <= {c["name"] for c in found["candidates"]}
    assert found["performance"]["auc"]["lower"] > 0.7
    assert found["candidates"] == sx.fit(frame, target="outcome", folds=3).results["candidates"]
    written = pl.read_csv(io.StringIO(run("predict", "ward-separatrix/model.json", data).stdout))
    assert written.columns == ["patient_id", "predicted", "p_ill", "p_well"]
    model = sx.load("ward-separatrix/model.json")
    np.testing.assert_array_equal(written["p_ill", "p_well"], model.predict_proba(frame))
    assert written["predicted"].to_list() == model.predict(frame).tolist()


def test_options_reach_the_model(data, frame):
    options = "--model logistic --no-validate --weights count --reference ward=west --positive well --ignore patient_id"
    assert "ward=east" in run("fit", data, "--target", "outcome", *options.split()).stdout
    assert results()["positive"] == "well"
    expected = sx.LogisticRegression().fit(frame["dose", "ward"], frame["outcome"], frame["count"])
    np.testing.assert_allclose(sx.load("ward-separatrix").predict_proba(frame), expected.predict_proba(frame))


def test_least_squares_gives_scores_in_parquet(data, frame):
    frame.write_parquet("ward.parquet")
    run("fit", "ward.parquet", "--target", "outcome", "--model", "least-squares")
    run("predict", "ward-separatrix/model.json", "ward.parquet", "--keep", "ward", "--out", "p.parquet")
    assert pl.read_parquet("p.parquet").columns == ["ward", "predicted", "score_ill", "score_well"]


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda f: f, ["--target", "Outcom"], ["'Outcom'", "Did you mean 'outcome'?"]),
        (lambda f: f.head(0), [], ["no rows"]),
        (lambda f: f.with_columns(outcome=pl.lit("ill")), [], ["one class", "'ill'"]),
        (lambda f: f, ["--target", "dose"], ["'dose'", "continuous"]),
        (lambda f: f.with_columns(dose=f["dose"].clone().scatter(4, np.inf)), [], ["'dose'", "infinite", "row 5"]),
        (
            lambda f: f.with_columns(count=f["count"].clone().scatter(6, -2)),
            ["--weights", "count"],
            ["negative", "row 7"],
        ),
        (lambda f: f, ["--model", "ldaa"], ["Did you mean 'lda'?"]),
        (lambda f: f, ["--positive", "sick"], ["no class 'sick'"]),
        (lambda f: f, ["--folds", "1"], ["2 or more"]),
    ],
)
def test_a_mistake_is_named_and_leaves_earlier_output_whole(data, frame, change, options, words):
    run("fit", data, "--target", "outcome", "--no-validate")
    before = {path: path.read_bytes() for path in Path("ward-separatrix").iterdir()}
    change(frame).write_csv(data)
    failed = run("fit", data, "--target", "outcome", *options)
    assert failed.exit_code == 2
    assert [word for word in [data, *words] if word not in failed.stderr] == []
    assert {path: path.read_bytes() for path in Path("ward-separatrix").iterdir()} == before


def test_an_interruption_while_writing_leaves_earlier_output_whole(data, monkeypatch):
    run("fit", data, "--target", "outcome", "--no-validate")
    before = {path: path.read_bytes() for path in Path("ward-separatrix").iterdir()}
    write = Path.write_bytes

    def interrupted(path, content):
        write(path, content)
        if path.name.endswith("results.json"):
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    assert run("fit", data, "--target", "outcome", "--no-validate", "--model", "qda").exit_code == 130
    assert {path: path.read_bytes() for path in Path("ward-separatrix").iterdir()} == before


def test_a_class_of_one_row_is_a_finding(data, frame):
    frame.with_columns(outcome=frame["outcome"].clone().scatter(0, "gone")).write_csv(data)
    assert run("fit", data, "--target", "outcome", "--folds", 3).exit_code == 0
    assert [f["classes"] for f in results()["findings"] if f["kind"] == "small_class"] == [["gone"]]
    assert results()["performance"]["log_loss"]["estimate"] < 1


def test_predict_never_overwrites_its_input(data):
    run("fit", data, "--target", "outcome", "--no-validate")
    before = Path(data).read_bytes()
    assert run("predict", "ward-separatrix", data, "--out", data).exit_code == 2
    assert Path(data).read_bytes() == before


def test_demo(tmp_path):
    assert run("demo", "--out", tmp_path).exit_code == 0
    found = results(tmp_path)
    assert (found["rows"], found["positive"], len(found["features"])) == (569, "M", 30)
    assert found["performance"]["auc"]["estimate"] > 0.99


def test_the_command_imports_nothing_heavy(data):
    script = (
        "import sys, separatrix; assert 'numpy' not in sys.modules\n"
        "from separatrix.cli.app import app\n"
        "app(sys.argv[1:], standalone_mode=False)\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    for words, heavy in [
        (["fit", data, "--target", "outcome", "--folds", "2"], {"sklearn", "pandas", "scipy.stats"}),
        (["predict", "ward-separatrix", data], {"sklearn", "pandas", "scipy", "numba", "matplotlib"}),
    ]:
        done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True)
        assert heavy & set(done.stderr.split()) == set()


def test_the_verdict_names_the_best_linear_model_when_a_quadratic_one_wins(data, frame):
    frame.with_columns(outcome=pl.col("dose").abs() + pl.col("count") / 4 > 1.3).write_csv(data)
    words = ("fit", data, "--target", "outcome", "--folds", 3, "--repeats", 1, "--no-report", "--model", "lda")
    assert "the best linear model is --model lda" in run(*words, "--model", "naive-bayes").stdout
    assert "best linear" not in run(*words).stdout


def test_an_ascii_locale_spells_out_names_in_messages_and_leaves_csv_and_sql_exact(data, frame):
    frame.with_columns(pl.col("outcome").replace("ill", "fièvre")).write_csv(data)

    def printed(*words):
        command = [sys.executable, "-c", "from separatrix.cli import main; main()", *words]
        env = os.environ | {"PYTHONIOENCODING": "ascii"}
        return subprocess.run(command, env=env, capture_output=True, check=True).stdout

    assert rb"fi\xe8vre" in printed("fit", data, "--target", "outcome", "--model", "lda", "--no-validate")
    run("predict", "ward-separatrix", data, "--out", "p.csv")
    assert printed("predict", "ward-separatrix", data) == Path("p.csv").read_bytes()
    assert "'fièvre'".encode() in printed("export", "ward-separatrix", "--to", "sqlite")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command", ["predict", "export"])
def test_output_that_fills_the_disk_is_an_error(data, command, unbuffered):
    run("fit", data, "--target", "outcome", "--model", "lda", "--no-validate")
    code = "import resource as r; from separatrix.cli import main; r.setrlimit(r.RLIMIT_FSIZE, (99, 99)); main()"
    words = [command, "ward-separatrix", *([data] if command == "predict" else ["--to", "sqlite"])]
    with Path("printed").open("wb") as out:
        env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        line = [sys.executable, "-B", "-c", code, *words]
        done = subprocess.run(line, env=env, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert "error: The output is cut short" in done.stderr


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_an_interruption_outside_the_work_ends_with_status_130(data, monkeypatch, command):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"separatrix.cli.{command}.run_{command}", interrupted)
    done = run(command, "model.json", data)
    assert (done.exit_code, done.output) == (130, "")


def test_help_lists_the_commands_in_the_order_of_use():
    listed = run("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed] == ["demo", "fit", "predict", "evaluate", "export"]


@pytest.mark.parametrize("words", [[""], ["ward.csv", "--out", ""], ["ward.csv", "--test", ""]])
def test_an_empty_path_is_not_the_current_folder(data, words):
    done = run("fit", *words, "--target", "outcome")
    assert (done.exit_code, "the path is empty" in done.stderr) == (2, True)
    assert list(Path().iterdir()) == [Path(data)]


@pytest.mark.parametrize("source", ["later", "later/*.csv"])
def test_a_test_table_may_be_many_files(data, frame, source):
    later = frame.with_columns(pl.col("dose") + 0.5, pl.col("patient_id") + 500)
    later.write_csv("later.csv")
    Path("later").mkdir()
    later[:50].write_csv("later/a.csv")
    later[50:].select(later.columns[::-1]).write_csv("later/b.csv")
    words = ["fit", data, "--target", "outcome", "--model", "lda", "--no-report", "--test"]
    assert run(*words, "later.csv", "--out", "one").exit_code == run(*words, source, "--out", "many").exit_code == 0
    assert results("many")["performance"] == results("one")["performance"]

    later.drop("dose").write_csv("later/c.csv")
    done = run(*words, source)
    assert (done.exit_code, "'c.csv'" in done.stderr, "'dose'" in done.stderr) == (2, True, True)
