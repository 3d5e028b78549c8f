// Everything that is fetched on demand. An asset is gzipped, and cut into scripts, since those
// are all that a page may load when it is opened from a disk.

declare const ASSETS: Record<string, { file: string; bytes: number }[]>; // filled in by the build

const HOME = (document.currentScript as HTMLScriptElement).src;
const parts = new Map<string, Promise<Blob>>();

function part(file: string): Promise<Blob> {
  const loading =
    parts.get(file) ??
    new Promise<string>((resolve, reject) => {
      const script = document.createElement("script");
      script.src = new URL(file, HOME).href;
      script.onload = () => {
        resolve(script.dataset.base64 ?? "");
        script.remove();
      };
      script.onerror = () => {
        parts.delete(file); // so that the next attempt asks again
        script.remove();
        reject(new Error("a file did not download"));
      };
      document.head.append(script);
    }).then(async (base64) => (await fetch(`data:;base64,${base64}`)).blob());
  parts.set(file, loading);
  return loading;
}

export function bytesOf(names: string[]): number {
  return names.flatMap((name) => ASSETS[name]).reduce((sum, { bytes }) => sum + bytes, 0);
}

/** `progress` is told the share that has arrived. */
export async function download(names: string[], progress: (share: number) => void): Promise<void> {
  let arrived = 0;
  const wanted = names.flatMap((name) => ASSETS[name]);
  const outcomes = await Promise.allSettled(
    wanted.map(async ({ file, bytes }) => {
      await part(file);
      arrived += bytes;
      progress(arrived / bytesOf(names));
    }),
  );
  // Only now, so that no progress is reported after the failure.
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

export async function asset(name: string): Promise<Response> {
  const packed = new Blob(await Promise.all(ASSETS[name].map(({ file }) => part(file))));
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip")));
}
