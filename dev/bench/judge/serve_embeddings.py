"""Serves a mean-pooled sentence-transformers model on 127.0.0.1, with OpenAI's embeddings API.

python serve_embeddings.py sentence-transformers/all-MiniLM-L6-v2 8081
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModel, AutoTokenizer

name, port = sys.argv[1:]
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)


class Handler(BaseHTTPRequestHandler):
    def reply(self, items: list[dict[str, object]]) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": items}).encode())

    def do_GET(self) -> None:
        self.reply([{"id": name}])

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        mask = batch["attention_mask"].unsqueeze(-1)
        with torch.no_grad():
            means = (model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
        self.reply([{"index": i, "embedding": mean} for i, mean in enumerate(means.tolist())])


HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
