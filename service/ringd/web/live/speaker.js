// Plays streamed samples: a jitter buffer, then a high-pass, a volume and a limiter.
//
// It schedules buffers end to end, since a worklet would need HTTPS. The context runs at the stream's own rate,
// so that the joins are exact.

const PIECE_SECONDS = 0.02;
const DELAYS = { least: 0.08, most: 0.4 }; // seconds of buffering, which grows after each underrun
const LOWEST_HERTZ = 20;

export class Speaker {
  #context;
  #input;
  #gain;
  #pending = [];
  #next = 0; // the sample of the context at which the next piece starts
  #delay = DELAYS.least;

  constructor(sampleRate, volume) {
    const context = (this.#context = new AudioContext({ sampleRate }));
    const limiter = new DynamicsCompressorNode(context, { threshold: -9, knee: 3, ratio: 20, attack: 0.001 });
    const ceiling = new WaveShaperNode(context, { curve: Float32Array.of(-0.9, 0.9) }); // clips what the limiter misses
    this.#input = new BiquadFilterNode(context, { type: "highpass", frequency: LOWEST_HERTZ });
    this.#gain = new GainNode(context, { gain: volume });
    this.#input.connect(this.#gain).connect(limiter).connect(ceiling).connect(context.destination);
  }

  set volume(gain) {
    this.#gain.gain.setTargetAtTime(gain, this.#context.currentTime, 0.02);
  }

  /** Takes a row of samples for each channel. */
  push(rows) {
    if (rows.length !== this.#pending.length) this.#pending = rows.map(() => []);
    rows.forEach((row, channel) =>
      row.forEach((sample) => this.#pending[channel].push(Number.isFinite(sample) ? sample : 0)),
    );
    if (this.#pending[0].length >= PIECE_SECONDS * this.#context.sampleRate) this.#schedule(this.#pending.splice(0));
  }

  close() {
    this.#context.close();
  }

  #schedule(rows) {
    const { sampleRate, currentTime } = this.#context;
    const ahead = this.#next / sampleRate - currentTime;
    if (ahead > this.#delay + DELAYS.most) return; // the run is catching up, and the sound should not lag it
    if (ahead <= 0) {
      if (this.#next) this.#delay = Math.min(1.5 * this.#delay, DELAYS.most);
      this.#next = Math.ceil((currentTime + this.#delay) * sampleRate);
    }
    const buffer = new AudioBuffer({ length: rows[0].length, numberOfChannels: rows.length, sampleRate });
    rows.forEach((row, channel) => buffer.copyToChannel(Float32Array.from(row), channel));
    const piece = new AudioBufferSourceNode(this.#context, { buffer });
    piece.connect(this.#input);
    piece.start(this.#next / sampleRate);
    this.#next += buffer.length;
  }
}
