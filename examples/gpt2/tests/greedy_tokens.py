"""Writes greedy_tokens.json: what Hugging Face's transformers makes of some prompts, in float64 on the CPU.

    python greedy_tokens.py > greedy_tokens.json
"""
import json

import torch
import transformers

PROMPTS = [
    "Hello, I'm a language model,",
    "The",
    "日本語の文章です。これは",
    "Alan Turing was an English mathematician, computer scientist and logician. " * 9 + "In 1950, he",
]

cases = []
for name, prompts in [("openai-community/gpt2", PROMPTS), ("distilbert/distilgpt2", PROMPTS[:1])]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name).double().eval()
    for prompt in prompts:
        inputs = tokenizer(prompt, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=32, do_sample=False)[0]
        prompt_tokens = inputs.input_ids[0].tolist()
        tokens = output[len(prompt_tokens) :].tolist()
        text = tokenizer.decode(output, clean_up_tokenization_spaces=False)
        cases.append({"model": name, "prompt": prompt, "prompt_tokens": prompt_tokens, "tokens": tokens, "text": text})

made_by = f"transformers {transformers.__version__}, torch {torch.__version__}"
print('{"made_by": %s, "cases": [\n%s\n]}' % (json.dumps(made_by), ",\n".join(json.dumps(case) for case in cases)))
