"""Bundled text, words and images, a tokenizer, and tasks that turn them into batches."""

from xfkit.data.corpus import Corpus, load_corpus, read_documents
from xfkit.data.images import IMAGE_CLASSES, ImageClassification, load_images
from xfkit.data.pronunciations import Pronunciation, load_pronunciations
from xfkit.data.sentences import Classification, load_sentences
from xfkit.data.synthetic import Facts, Maze, MazeEnd, MazeRoute, Recall
from xfkit.data.tasks import MaskedTokens, NextToken, SpanCorruption
from xfkit.data.tokenizer import Tokenizer

__all__ = [
    "IMAGE_CLASSES",
    "Classification",
    "Corpus",
    "Facts",
    "ImageClassification",
    "MaskedTokens",
    "Maze",
    "MazeEnd",
    "MazeRoute",
    "NextToken",
    "Pronunciation",
    "Recall",
    "SpanCorruption",
    "Tokenizer",
    "load_corpus",
    "load_images",
    "load_pronunciations",
    "load_sentences",
    "read_documents",
]
