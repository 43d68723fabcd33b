import { readFileSync } from "node:fs";
import { Extractor, Measures } from "privsdk";
import model from "privsdk/models/default";
import measuresModel from "privsdk/models/measures-2";

// The left channel, from: ffmpeg -i speech.wav -af "pan=mono|c0=c0" -ar 16000 -f f32le speech.f32
const samples = new Float32Array(new Uint8Array(readFileSync("speech.f32")).buffer);
const { vectors } = await (await Extractor.load(model)).extract(samples, 16_000);
const { values } = await (await Measures.load(measuresModel)).measure(samples, 16_000);
console.log(vectors.length, values.pitch);
