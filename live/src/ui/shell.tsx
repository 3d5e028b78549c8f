// What every demo stands in. The still stays until the models are ready, and returns if they fail.

import type { ComponentType } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { bytesOf, download } from "../engine/assets";
import { assetsFor, type Kit, type Needs, openKit } from "../engine/kit";
import { Button } from "./controls";

export interface Demo {
  title: string;
  needs: Needs;
  View: ComponentType<{ kit: Kit }>;
}

export function Shell({ demo, still }: { demo: Demo; still: HTMLImageElement }) {
  const [kit, setKit] = useState<Kit>();
  const [progress, setProgress] = useState<number>();
  const [fault, setFault] = useState<unknown>();
  const frame = useRef<HTMLDivElement>(null);
  const assets = assetsFor(demo.needs);

  function fail(error: unknown) {
    setKit(undefined);
    setProgress(undefined);
    setFault(error);
  }

  async function start() {
    setFault(undefined);
    setProgress(0);
    try {
      await download(assets, setProgress);
      setKit(await openKit(demo.needs));
    } catch (error) {
      fail(error);
    }
  }

  useErrorBoundary(fail);
  useLayoutEffect(() => {
    // The button has gone, so the next Tab should lead into the demo.
    if (kit && document.activeElement === document.body) {
      frame.current?.focus({ preventScroll: true });
    }
  }, [kit]);

  const colour = kit?.about.cards[demo.needs.trained?.[0] ?? demo.needs.graphs?.[0] ?? ""].colour;
  return (
    // biome-ignore lint/a11y/useSemanticElements: reveal.js would take a section for a slide
    <div ref={frame} class="xf-demo" role="region" aria-label={demo.title} tabIndex={-1}>
      <p class="xf-banner">
        <b>{demo.title}</b> <small>{kit ? "running in your browser" : "a still"}</small>
      </p>
      {kit ? (
        <div class="xf-stage xf-tint" style={{ "--hue": colour }}>
          <demo.View kit={kit} />
        </div>
      ) : (
        <div class="xf-waiting">
          <div class="xf-toolbar">
            <Button main act={start} idle={progress !== undefined}>
              {fault ? "Try again" : "Run it here"}
            </Button>
            <span role="status">{status(bytesOf(assets), progress, fault)}</span>
            {progress !== undefined && <progress value={progress} aria-label="Download" />}
          </div>
          <img src={still.src} alt={still.alt} />
        </div>
      )}
    </div>
  );
}

function status(bytes: number, progress: number | undefined, fault: unknown): string {
  if (fault) return `It cannot run: ${fault instanceof Error ? fault.message : fault}.`;
  if (progress === undefined) {
    return `${(bytes / 1e6).toFixed(1)} MB. What you type stays on your device.`;
  }
  return progress < 1 ? "Downloading…" : "Starting…";
}
