"""Compare the NumPy implementation of the entailment model with transformers."""

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from beliefkit.models.defaults import LOCAL_PAIR_ENCODER, LOCAL_PAIR_ENCODER_LAYERS
from beliefkit.models.load import load_pair_encoder

PAIRS = [("We moved to Köln in May.", "I live in Lisbon."), ("Hi", "one two three " * 80)]


def test_states_match_transformers_up_to_the_token_limit():
    tokenizer, model = (loader.from_pretrained(LOCAL_PAIR_ENCODER) for loader in (AutoTokenizer, AutoModel))
    for pair, vector in zip(PAIRS, load_pair_encoder().encode_pairs(PAIRS), strict=True):
        inputs = tokenizer(
            *pair, truncation=True, max_length=128, return_token_type_ids=True, return_tensors="pt"
        )
        with torch.no_grad():
            (states,) = model(**inputs, output_hidden_states=True).hidden_states[LOCAL_PAIR_ENCODER_LAYERS]
        means = [states[inputs["token_type_ids"][0] == index].mean(0) for index in (0, 1)]
        np.testing.assert_allclose(vector, torch.cat([states[0], *means]), atol=1e-4)
