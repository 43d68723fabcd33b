import { Measures, Microphone } from "privsdk";
import model from "privsdk/models/measures-2";

const measures = await Measures.load(model);
document.querySelector("button")!.onclick = async () => {
  const microphone = await Microphone.open();
  const stream = await measures.stream(microphone.sampleRate, { task: "reading" });
  setTimeout(() => microphone.close(), 10_000);
  for await (const samples of microphone) await stream.push(samples);
  document.querySelector("output")!.value = JSON.stringify(await stream.flush());
};
