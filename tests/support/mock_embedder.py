"""A scripted embedding model, in each service's shape."""

import numpy as np

MEANINGS = {"dog": 0, "puppy": 0, "bread": 1, "loaf": 1, "train": 2, "railway": 2}


def vector(text, width):
    counts = np.bincount([MEANINGS[word] for word in text.split() if word in MEANINGS] or [3], minlength=width)
    return counts.astype(float).tolist()


def respond(request):
    """Each service's documented shape and limit. The model's name ends in the width of its vectors."""
    if request.path.endswith(":batchEmbedContents"):
        items = request.body["requests"]
        assert len(items) <= 100
        assert request.path == f"/{items[0]['model']}:batchEmbedContents"
        width = int(items[0]["model"][-1])
        return {"embeddings": [{"values": vector(item["content"]["parts"][0]["text"], width)} for item in items]}
    assert all(request.body["input"])
    vectors = [vector(text, int(request.body["model"][-1])) for text in request.body["input"]]
    if request.path == "/api/embed":
        return {"embeddings": vectors}
    assert request.path == "/embeddings"
    return {"data": [{"index": index, "embedding": one} for index, one in enumerate(vectors)][::-1]}
