"""Convert between conversations and a local model's tokens."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from beliefkit.models.local.chat_template import ChatTemplate
from beliefkit.models.protocol import Message, Prompt
from beliefkit.models.reply_json import find_trailing_think_tag

# A Unicode noncharacter. Inserted into a special token's text, it keeps that text literal in the template.
_ESCAPE_MARKER = "\ufdd0"
_THINK_TAG_MAX_TOKENS = 8


class ChatTokenizer:
    """Tokenizer in which only the chat template emits special tokens: a user's `<|im_end|>` stays text."""

    def __init__(self, tokenizer: Any, template: ChatTemplate) -> None:
        self._tokenizer = tokenizer
        self._template = template
        self._special_token_ids = {
            token.content: token_id
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special
        }
        special_tokens = sorted(self._special_token_ids, key=len, reverse=True)
        self._special_token_pattern = re.compile(f"({'|'.join(map(re.escape, special_tokens)) or '(?!)'})")
        # A tokenizer stores its options as mutable state, so calls must be serialized.
        self._lock = threading.Lock()
        self.decode_token = cache(lambda token: self.decode([token]))

    def render_prompt(self, prompt: Prompt) -> str:
        """Return the text that the model receives, including the prefill."""
        return self.render_escaped(prompt)[0].replace(_ESCAPE_MARKER, "")

    def render_escaped(self, prompt: Prompt, suffixes: Sequence[str] = ("",)) -> list[str]:
        """For each suffix, return the prompt, its prefill and that suffix as one text for `encode_texts`."""
        messages = [
            Message(role=message["role"], content=self._escape_special_tokens(message["content"]))
            for message in prompt.messages
        ]
        text = self._template.render(messages, starts_with_answer=bool(prompt.prefill or prompt.schema))
        return [text + self._escape_special_tokens(prompt.prefill + suffix) for suffix in suffixes]

    def encode_texts(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenize results of `render_escaped`. The tokenizer processes a batch on all cores."""
        sequences = self._tokenize_batch(texts, split_special_tokens=False)
        return [
            self._tokenize_escaped(text) if _ESCAPE_MARKER in text else tokens
            for text, tokens in zip(texts, sequences, strict=True)
        ]

    def get_open_think_tag(self, context: Sequence[int]) -> str:
        """Return the think tag that the template left open, which is part of the reply, or
        an empty string.
        """
        return find_trailing_think_tag(self.decode(context[-_THINK_TAG_MAX_TOKENS:]))

    def decode(self, tokens: Sequence[int]) -> str:
        with self._lock:
            return str(
                self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
            )

    def _escape_special_tokens(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        return self._special_token_pattern.sub(
            lambda match: match[0][0] + _ESCAPE_MARKER + match[0][1:], text
        )

    def _tokenize_escaped(self, text: str) -> list[int]:
        tokens = []
        for segment in self._special_token_pattern.split(text):
            if segment in self._special_token_ids:
                tokens.append(self._special_token_ids[segment])
            else:
                literal_text = segment.replace(_ESCAPE_MARKER, "")
                tokens += self._tokenize_batch([literal_text], split_special_tokens=True)[0]
        return tokens

    def _tokenize_batch(self, texts: Sequence[str], *, split_special_tokens: bool) -> list[list[int]]:
        if not texts:
            return []
        with self._lock:
            encoding = self._tokenizer(
                list(texts),
                add_special_tokens=False,
                return_attention_mask=False,
                split_special_tokens=split_special_tokens,
                verbose=False,
            )
        return list(encoding["input_ids"])
