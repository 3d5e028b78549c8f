// Answers that arrive later, for inputs that may have changed by then.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/**
 * What `job` last yielded. One job runs at a time: new `inputs` end it at its next yield, and only
 * the latest of them are then worked on, so fast typing builds up no queue. A bare yield shows nothing.
 */
export function useStream<T>(
  job: () => AsyncIterable<T | undefined>,
  inputs: unknown[],
): T | undefined {
  const [latest, setLatest] = useState<{ value?: T; error?: unknown }>({});
  const turn = useRef(Promise.resolve());
  useLayoutEffect(() => {
    let wanted = true;
    turn.current = turn.current
      .then(async () => {
        if (!wanted) return;
        for await (const value of job()) {
          if (value !== undefined) setLatest({ value });
          if (!wanted) return;
        }
      })
      .catch((error) => setLatest({ error }));
    return () => {
      wanted = false;
    };
  }, inputs);
  if (latest.error) throw latest.error;
  return latest.value;
}

export function useAnswer<T>(job: () => Promise<T>, inputs: unknown[]): T | undefined {
  return useStream(async function* () {
    yield await job();
  }, inputs);
}

/** A ref for an element, and its width in pixels. */
export function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry.contentRect.width));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}
