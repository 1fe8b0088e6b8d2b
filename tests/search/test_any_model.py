"""Any model works as it is: its cosines are calibrated, and it gets its pooling and its prefixes."""

import zlib

import numpy as np
import pytest

from lorebook import NotFound
from lorebook.search import calibration, prompt_recall
from lorebook.search.analysis import content_terms
from lorebook.search.embedders import Choice, local, open_embedder

from support.helpers import found, load, said
from support.mock_embedder import respond
from support.mock_services import Service


def crowded(request):
    """A model of bare words, in which any two texts have a cosine of 0.8 or more."""
    vectors = []
    for text in request.body["input"]:
        words = np.bincount([zlib.crc32(term.encode()) % 255 + 1 for term in content_terms(text)] or [1], minlength=256)
        vectors.append([2.0, *(words / np.linalg.norm(words))[1:]])
    return {"embeddings": vectors}


def test_a_model_whose_cosines_are_all_high_finds_nothing_for_an_unrelated_query(book):
    load(book, said("The heron nests by the mill pond", "Noted the heron"))
    with Service(crowded) as service:
        book.use_embedder("ollama:crowded", url=service.url)
        book.index()
        assert found(book, "Where does the heron nest?")[0] == "The heron nests by the mill pond"
        assert found(book, "How is a violin tuned?") == []
        asked = len(service.requests)
        book.close()
        assert (found(book, "How is a piano tuned?"), len(service.requests)) == ([], asked + 1)


def test_the_scale_is_that_of_the_default_model(semantic, book, monkeypatch):
    embedder = open_embedder(Choice.of(book.config), download=False)
    monkeypatch.setattr(embedder, "is_the_default", False)
    assert calibration.measure(embedder) == pytest.approx((0, calibration._CAUTION, False), abs=0.03)


def test_an_english_model_brings_up_nothing_unrelated_in_another_language(semantic, book):
    load(book, said("Мы запускаем миграцию базы по пятницам", "Поставщик обещал прислать счета завтра"))
    book.index()
    prompt = "Какая самая длинная река в Африке?"
    assert prompt_recall.recall(book._core().index, book.config, book.view, prompt, "now") == []


@pytest.mark.parametrize(
    ("settings", "vector"),
    [
        ({"pooling_mode": "cls"}, [1, 5]),
        ({"pooling_mode_cls_token": True}, [1, 5]),
        ({"pooling_mode": "lasttoken"}, [3, 2]),
        ({"pooling_mode_lasttoken": True}, [3, 2]),
        ({"pooling_mode": "max"}, [3, 5]),
        ({"pooling_mode": "mean"}, [4, 7]),
        ({}, [4, 7]),
    ],
)
def test_pooling_is_read_in_both_forms_and_leaves_out_the_padding(settings, vector):
    tokens, mask = np.array([[[1, 5], [3, 2], [9, 9]]], np.float32), np.array([[1, 1, 0]])
    assert local._pooled(tokens, mask, local._pooling_in(settings)).tolist() == [vector]


@pytest.mark.parametrize(
    ("embedder", "options", "query", "passage"),
    [
        ("ollama:nomic-embed-text:v4", [], "search_query: ", "search_document: "),
        ("openai:intfloat/multilingual-e5-small-4", [], "query: ", "passage: "),
        ("ollama:mine-4", ["--query-prefix", "Q: ", "--passage-prefix", "P: "], "Q: ", "P: "),
        ("ollama:nomic-embed-text:v4", ["--query-prefix", "", "--passage-prefix", ""], "", ""),
        ("openai:text-embedding-4", [], "", ""),
    ],
)
def test_a_service_is_sent_the_models_prefixes(cli, book, embedder, options, query, passage):
    book.remember("The dog sleeps")
    with Service(respond) as service:
        cli("semantic", "configure", embedder, "--url", service.url, *options)
        cli("search", "puppy")
    sent = [text for request in service.requests for text in request.body["input"]]
    assert {f"{query}puppy", f"{passage}The dog sleeps"} <= set(sent)


def test_a_model_with_no_onnx_weights_names_the_extra(cli, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for name in ("tokenizer.json", "model.safetensors"):
        (folder / name).write_text("{}")
    assert "pip install 'lorebook[convert]'" in cli("semantic", "configure", f"local:{folder}", status=1).stderr


def test_a_search_can_use_the_vectors_of_an_earlier_provider(cli, book):
    book.remember("The dog sleeps")
    with Service(respond) as service:
        book.use_embedder("ollama:scripted-4", url=service.url)
        book.index()
        book.use_embedder("off")
        book.remember("Newer and private")
        assert "The dog sleeps" in cli("search", "puppy", "--provider", "ollama").stdout
        assert "private" not in str(service.requests)
    with pytest.raises(NotFound, match="Choose from: ollama"):
        book.search("puppy", provider="openai")
