import { Measures, Microphone } from "privsdk";

const measures = await Measures.load("/measures-1");
document.querySelector("button")!.onclick = async () => {
  const microphone = await Microphone.open();
  const stream = await measures.stream(microphone.sampleRate, { task: "reading" });
  setTimeout(() => microphone.close(), 10_000);
  for await (const samples of microphone) await stream.push(samples);
  document.querySelector("output")!.value = JSON.stringify(await stream.flush());
};
