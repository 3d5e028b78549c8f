// The browser's own inputs, so that they work by keyboard, touch and screen reader.

import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import type { Prompt } from "../engine/vocabulary";

const MOST_CHARACTERS = 2000;

interface Bound<T> {
  label: ComponentChildren;
  value: T;
  set: (value: T) => void;
}

export function Sentence(props: Omit<Bound<string>, "label"> & { prompt: Prompt }) {
  const { ids, cut } = props.prompt;
  return (
    <label class="xf-sentence">
      <span>
        Your sentence {cut && <small>(only its last {ids.length} tokens are used)</small>}
      </span>
      <input
        type="text"
        maxLength={MOST_CHARACTERS}
        autocomplete="off"
        spellcheck={false}
        placeholder="Type some English"
        value={props.value}
        onInput={(event) => props.set(event.currentTarget.value)}
      />
    </label>
  );
}

type Range = [least: number, most: number, step: number];

export function Slider(props: Bound<number> & { range: Range; shown?: string }) {
  const [least, most, step] = props.range;
  const shown = props.shown ?? props.value.toFixed(Number.isInteger(step) ? 0 : 2);
  return (
    <label class="xf-range">
      <span>
        {props.label} <b>{shown}</b>
      </span>
      <input
        type="range"
        min={least}
        max={most}
        step={step}
        value={props.value}
        aria-valuetext={shown}
        onInput={(event) => props.set(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}

/** One of `options`, by its index. */
export function Pills(props: Bound<number> & { options: ComponentChildren[] }) {
  const group = useId();
  return (
    <fieldset class="xf-pills">
      <legend>{props.label}</legend>
      {props.options.map((option, index) => (
        <label key={index}>
          <input
            type="radio"
            name={group}
            checked={index === props.value}
            onChange={() => props.set(index)}
          />
          <span>{option}</span>
        </label>
      ))}
    </fieldset>
  );
}

export const countTo = (last: number) => Array.from({ length: last }, (_, index) => index + 1);

export function Switch(props: Bound<boolean> & { disabled?: boolean }) {
  return (
    <label class="xf-switch">
      <input
        type="checkbox"
        checked={props.value}
        disabled={props.disabled}
        onChange={(event) => props.set(event.currentTarget.checked)}
      />
      <span>{props.label}</span>
    </label>
  );
}

/** One that is `idle` keeps the keyboard's focus, which a disabled button would drop. */
export function Button(props: {
  children: ComponentChildren;
  act: () => void;
  main?: boolean;
  idle?: boolean;
}) {
  return (
    <button
      type="button"
      class={props.main ? "xf-main" : undefined}
      aria-disabled={props.idle}
      onClick={() => props.idle || props.act()}
    >
      {props.children}
    </button>
  );
}
