"""Each embedder through the one seam, and the cross-encoder. Services are stand-ins; local models are built here."""

import json
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from lorebook import InvalidInput, Lorebook, Refused, Unavailable
from lorebook.base import failure_log
from lorebook.base.home import Home

from support.helpers import eventually, files_holding, found, load, said
from support.mock_embedder import MEANINGS, respond, vector
from support.mock_services import Hub, Service

KEY = "made-up-key-1234"


@pytest.fixture
def service(home):
    with Service(respond) as service:
        yield service


def texts_sent(service):
    return [text for request in service.requests for text in request.body["input"]]


@pytest.mark.parametrize(
    ("provider", "header"), [("openai", "authorization"), ("ollama", "authorization"), ("google", "x-goog-api-key")]
)
def test_a_service_embeds_in_batches_and_its_key_is_not_stored(cli, book, home, service, monkeypatch, provider, header):
    monkeypatch.setenv("MY_KEY", KEY)
    load(book, said(*(f"filler {number}" for number in range(250))), said("my dog", session="pets"))
    cli("semantic", "configure", f"{provider}:model-8", "--url", service.url, "--key", "env:MY_KEY")
    assert book.index().embedded == 251
    assert found(book, "puppy") == ["my dog"]
    assert cli.json("semantic", "status").items() >= {"url": service.url, "embedded": 251}.items()
    assert len(service.requests) > 4
    assert all(request.headers[header].endswith(KEY) for request in service.requests)
    assert not files_holding(home, KEY)


@pytest.mark.parametrize(
    ("model", "passage", "query"),
    [
        ("gemini-embedding-008", ("RETRIEVAL_DOCUMENT", "my dog"), ("RETRIEVAL_QUERY", "puppy")),
        ("gemini-embedding-2-8", (None, "title: none | text: my dog"), (None, "task: search result | query: puppy")),
    ],
)
def test_each_google_model_is_told_the_task_in_its_own_way(book, service, model, passage, query):
    book.use_embedder(f"google:{model}", url=service.url)
    load(book, said("my dog"))
    book.index()
    assert found(book, "puppy") == ["my dog"]
    items = [item for request in service.requests for item in request.body["requests"]]
    assert {passage, query} <= {(item.get("taskType"), item["content"]["parts"][0]["text"]) for item in items}


def test_a_change_of_model_never_mixes_spaces_and_no_text_is_embedded_twice(book, service):
    load(book, said(*(f"filler {number}" for number in range(99)), "my dog"))
    book.use_embedder("openai:model-8", url=service.url)
    book.index()
    assert book.use_embedder("openai:model-6", url=service.url).embedded == 0
    during = book.search("dog")
    assert (during.hits[0].text, found(book, "puppy")) == ("my dog", [])
    assert "keyword only" in during.warnings[0]
    book.index()
    assert found(book, "puppy") == ["my dog"]

    assert book.use_embedder("openai:model-8", url=service.url).embedded == 100
    load(book, said("my dog", session="again"))
    assert book.index().embedded == 101
    assert texts_sent(service).count("my dog") == 2


def test_the_worker_embeds_again_in_the_background(cli, worker, service):
    cli("remember", "my dog")
    cli("semantic", "configure", "ollama:model-8", "--url", service.url)
    eventually(lambda: "my dog" in texts_sent(service))
    # The service has the text a moment before the worker has stored its vector.
    eventually(lambda: cli.json("status")["index"]["embedded"] == 1)
    assert found(Lorebook.open(), "puppy") == ["my dog"]


@pytest.mark.parametrize(
    ("failure", "wait"),
    [
        ((429, {"error": {"message": "Slow down"}}, {"Retry-After": "7"}), 7),
        ((429, {"error": {"message": "Slow down", "details": [{"retryDelay": "35s"}]}}, {}), 35),
        ((429, {"error": {"message": "Slow down"}}, {"retry-after-ms": "2500"}), 2.5),
        ((503, {"error": "server busy"}, {}), 0.5),
        ((520, "<html>A proxy lost the server", {}), 0.5),
    ],
)
def test_a_passing_failure_is_retried_as_late_as_the_service_asks(book, service, monkeypatch, failure, wait):
    book.use_embedder("openai:model-8", url=service.url)
    book.remember("my dog")
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    service.failures = [failure]
    assert (book.index().embedded, waits) == (1, [wait])


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ((401, {"error": {"message": f"Incorrect key {KEY}."}}, {}), "Incorrect key [redacted key]. Check the key."),
        ((404, {"error": "model not found"}, {}), "Check the model's name"),
        ((429, {"error": {"message": "No credit", "code": "insufficient_quota"}}, {}), "quota"),
        ((429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, {}), "billing"),
        ((400, {"error": {"message": "Expired", "details": [{"reason": "API_KEY_INVALID"}]}}, {}), "Check the key"),
        ((500, {"error": "for good"}, {"x-should-retry": "false"}), "for good"),
        ((200, "<html>", {}), "JSON"),
        ((200, {"data": []}, {}), "a vector for each text"),
        ((200, {"data": [{"embedding": [1, 2, 3, 4, 5]}]}, {}), "dimensions"),
    ],
)
def test_a_lasting_failure_is_named_at_once_and_keywords_still_work(book, service, tmp_path, failure, message):
    (tmp_path / "key").write_text(f"{KEY}\n")
    book.use_embedder("openai:model-8", url=service.url, key=f"file:{tmp_path}/key")
    book.remember("a train")
    book.index()
    book.remember("my dog")
    service.failures = [failure, failure]
    assert message in book.index().warning
    result = book.search("dog")
    assert (result.hits[0].text, service.failures) == ("my dog", [])
    assert "by keyword only" in result.warnings[0]


def test_nothing_is_sent_or_saved_without_consent_and_a_working_service(book, service, monkeypatch):
    with pytest.raises(Refused, match="--yes"):
        book.use_embedder("openai:model-8", url="https://embeddings.invalid/v1")
    with pytest.raises(InvalidInput, match="never the key itself"):
        book.use_embedder("openai:model-8", url=service.url, key=KEY)
    service.failures = [(500, "oops", {})]
    with pytest.raises(Unavailable):
        book.use_embedder("openai:model-8", url=service.url)
    assert book.config["embedder"] == "off"

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    book.use_embedder("openai:model-8", url=service.url)
    book.remember("my dog")
    book.search("dog DB_PASSWORD=" + "hunter22")
    assert not any(secret in str(service.requests) for secret in (KEY, "hunter22"))


def build_model(folder, table, *, pooled):
    """A model that looks each word up in a table, and with `pooled` adds the rows up."""
    folder.mkdir()
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *MEANINGS])}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["rows" if pooled else "out"])]
    nodes += [helper.make_node("ReduceSum", ["rows", "axis"], ["out"], keepdims=0)] if pooled else []
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(table), "table"), numpy_helper.from_array(np.int64([1]), "axis")],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / "model.onnx"
    )
    return folder


def test_a_local_model_can_come_from_a_folder(book, tmp_path):
    folder = build_model(tmp_path / "model", [[0] * 4, *(vector(word, 4) for word in MEANINGS)], pooled=False)
    load(book, said("a loaf of rye", "the railway is slow", "my dog"))
    book.use_embedder(f"local:{folder}")
    assert found(book, "bread") == ["a loaf of rye"]
    with pytest.raises(Unavailable, match=r"tokenizer\.json"):
        book.use_embedder(f"local:{tmp_path}")


@pytest.fixture
def hub(home, tmp_path, monkeypatch):
    folder = build_model(tmp_path / "model", [[1] * 4, *(vector(word, 4) for word in MEANINGS)], pooled=False)
    with Hub(folder) as hub:
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


def test_fetching_and_running_a_model_reports_to_nobody(cli, home, hub):
    cli("semantic", "configure", "local:some/model")
    assert all(request.path.startswith("/some/model/") for request in hub.requests)
    # ONNX Runtime keeps a device id, and the events that it has yet to upload, in a folder of the user's.
    assert not list(home.parent.rglob("*onnxruntime*"))


def test_without_onnx_runtime_search_uses_keywords_and_says_why_and_nothing_is_downloaded(
    cli, home, hub, worker, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['onnxruntime'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (home / "config.toml").write_text("")
    cli.turn("Where do herons nest?", "By the mill pond.")
    eventually(lambda: cli.json("status")["index"]["indexed"])
    found = cli.json("search", "herons")
    assert (found["mode"], len(found["hits"])) == ("keyword", 1)
    for command in (["search", "herons"], ["status"], ["index"], ["doctor"]):
        assert "need ONNX Runtime" in cli(*command, "--json").stdout
    assert "need ONNX Runtime" in cli("search", "herons", "--deep", status=1).stderr
    assert not hub.requests
    assert not failure_log.recent(Home(home), since=0)


def test_a_download_that_breaks_off_is_not_taken_for_a_model_without_that_file(cli, hub, tmp_path):
    (hub.folder / "config_sentence_transformers.json").write_text('{"prompts": {"query": "query: "}}')
    hub.unreachable = {"config_sentence_transformers.json"}
    assert "could not be downloaded" in cli("semantic", "configure", "local:some/model", status=1).stderr
    hub.unreachable = set()
    cli("semantic", "configure", "local:some/model")
    assert list(tmp_path.glob("downloads/*/snapshots/*/config_sentence_transformers.json"))


def test_a_model_comes_from_a_mirror_that_answers_a_bare_404(cli, hub):
    hub.is_mirror = True
    assert cli.json("semantic", "configure", "local:some/model")["warning"] is None


def test_a_deep_search_adds_the_cross_encoders_opinion(cli, book, tmp_path):
    folder = build_model(tmp_path / "model", [[0], *([99 * (word == "railway")] for word in MEANINGS)], pooled=True)
    load(book, said("ticket", session="one"), said("a long ticket for the old railway", session="two"))
    book.configure("reranker", str(folder))
    assert found(book, "ticket", limit=1) == ["ticket"]
    (hit,) = cli.json("search", "ticket", "--deep", "--explain", "--limit", "1")["hits"]
    assert "railway" in hit["text"]
    assert hit["score"] == pytest.approx(sum(hit["signals"].values()), abs=0.01)
    assert hit["signals"]["reranked"] > 0


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, "declined"),
        (500, {"message": "input (700 tokens) is too large to process. increase the physical batch size"}),
        (500, "failed to encode response: json: unsupported value: NaN"),
    ],
)
def test_one_text_that_a_service_declines_holds_up_no_other(book, service, status, error):
    service.refusal = (status, {"error": error}, {})
    book.use_embedder("openai:model-8", url=service.url)
    load(book, said("my dog", "a forbidden word", "a train"))
    service.declines = lambda request: "forbidden" in str(request.body)
    assert book.index().embedded == 3
    assert found(book, "railway") == ["a train"]


@pytest.mark.parametrize(("key", "value"), [("embedder", "google:m"), ("embedder-url", None), ("distiller", "claude")])
def test_config_set_cannot_choose_where_memory_is_sent(book, key, value):
    with pytest.raises(Refused, match="configure"):
        book.configure(key, value)
