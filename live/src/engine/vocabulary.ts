// The reader's text as the models' tokens, and back.

import { Tokenizer } from "@huggingface/tokenizers";

const BOUNDARY = 0; // opens every document

export interface Prompt {
  ids: number[];
  cut: boolean; // whether its start was left out
}

export class Vocabulary {
  private tokenizer: Tokenizer;

  constructor(
    spec: object,
    private labels: string[],
  ) {
    this.tokenizer = new Tokenizer({ normalizer: null, post_processor: null, ...spec }, {});
  }

  encode(text: string): number[] {
    return text ? this.tokenizer.encode(text).ids : [];
  }

  /** At most the last `room` tokens. A word's token begins with a space, so the first word gets one. */
  prompt(text: string, room: number): Prompt {
    const ids = this.encode(text.trim() && ` ${text.trim()}`);
    return { ids: ids.length ? ids.slice(-room) : [BOUNDARY], cut: ids.length > room };
  }

  decode(ids: number[]): string {
    const spelt = ids.flatMap((id) => (id === BOUNDARY ? this.encode("\n") : [id]));
    const options = { clean_up_tokenization_spaces: false };
    return spelt.length ? this.tokenizer.decode(spelt, options) : "";
  }

  /** Something visible for any token, even a space or a part of a character. */
  label(id: number): string {
    return this.labels[id];
  }
}
