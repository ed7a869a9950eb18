/** The onnxruntime-node contenders. */
import type { Inputs, LoadRequest, Passing } from '../protocol.js';
import { openSession, type Ort, type OrtTensor, type Session, type Settings } from './ort-session.js';
import { type Call, feeder, type Runner, serve, typedValues } from './serve.js';

function bind(ort: Ort, session: Session, inputs: Inputs, { held }: Passing): Call {
  const feeds = Object.entries(inputs).map(([name, input]) => ({ name, input, values: typedValues(input) }));
  const feed = feeder(() => {
    const tensors: Record<string, OrtTensor> = {};
    for (const { name, input, values } of feeds) tensors[name] = new ort.Tensor(input.dtype, values, input.shape);
    return tensors;
  }, held);
  const [outputName] = session.outputNames;
  return async () => {
    const { dims, data } = (await session.run(feed()))[outputName];
    return { shape: dims, data: data as Float32Array };
  };
}

async function load(request: LoadRequest<Settings>): Promise<Runner> {
  const [ort, session] = await openSession(request);
  return { version: ort.env.versions.node, bind: (inputs, passing) => bind(ort, session, inputs, passing) };
}

await serve(load);
