"""Tiny vocabularies in SentencePiece's manner: BPE on characters, with byte fallback."""

import json

from tokenizers import Tokenizer, models, pre_tokenizers, trainers


def train_pieces(
    texts: list[str], first: list[str], size: int
) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """Return a vocabulary that begins with the given tokens, and its merges.

    As in a file converted from SentencePiece, every way to make a token of two others is a merge.
    """
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False)
    learner.train_from_iterator([line for text in texts for line in text.split("\n")], trainer)
    learnt = json.loads(learner.to_str())["model"]["vocab"]
    pieces = [*sorted(learnt, key=learnt.get), "▁▁"]
    merges = [
        (piece[:i], piece[i:])
        for piece in pieces
        for i in range(1, len(piece))
        if piece[:i] in pieces and piece[i:] in pieces
    ]
    tokens = dict.fromkeys([*first, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces])
    return {token: i for i, token in enumerate(tokens)}, merges
