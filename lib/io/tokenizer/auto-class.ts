// Which class transformers' AutoTokenizer takes for a model.
import type { Config } from '../json.js';
import { plainClass, tokenizerClasses } from './classes.js';

const plainNames = ['PreTrainedTokenizer', 'PythonBackend', 'BloomTokenizer'];

const modelTypes: Readonly<Record<string, string>> = {
  AlbertTokenizer: 'albert',
  BertTokenizer: 'bert blip chinese_clip convbert distilbert electra ernie megatron-bert nomic_bert squeezebert',
  CamembertTokenizer: 'camembert',
  CLIPTokenizer: 'clip',
  DebertaTokenizer: 'deberta',
  DebertaV2Tokenizer: 'deberta-v2',
  GemmaTokenizer: 'gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma t5gemma',
  GPT2Tokenizer: 'codegen dbrx gpt2 gpt_neo gptj opt phi starcoder2',
  GPTNeoXTokenizer: 'falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv',
  MobileBertTokenizer: 'mobilebert',
  MPNetTokenizer: 'mpnet',
  Qwen2Tokenizer: 'qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_next qwen3_vl',
  RobertaTokenizer: 'bart clap data2vec-text longformer roberta roberta-prelayernorm',
  T5Tokenizer: 'mt5 switch_transformers t5',
  WhisperTokenizer: 'whisper',
  XLMRobertaTokenizer: 'gte jina_embeddings_v3 trocr xlm-roberta xmod',
  // For these it overrules the class that the files name.
  [plainClass]: `arctic aria bigbird_pegasus ernie4_5 ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe gpt_bigcode granite
    granitemoe granitemoehybrid internlm2 internlm3 jamba llava llava_next minicpm3 minimax_m2 ministral ministral3
    mistral mistral3 mixtral modernbert modernbert-decoder nemotron nystromformer olmo2 olmo3 pegasus_x persimmon phi3
    phimoe pix2struct pixtral smolvlm stablelm umt5 xlm-roberta-xl`,
};

/** Known to have no class of their own. */
const typesWithoutClass = ['', 'bloom', 'falcon', 'llama', 'smollm3'];

/** `model` is config.json, which may have no fields. */
export function chooseClass(settings: Config, model: Config, isByteLevel: () => boolean): string {
  const type = model.string('model_type', '');
  const registered = Object.keys(modelTypes).find((name) => modelTypes[name].split(/\s+/).includes(type));
  if (registered === plainClass || type === 'qwen2') return registered as string;

  const file = settings.has('tokenizer_class') ? settings : model;
  const named = file.string('tokenizer_class', '').replace(/Fast$/, '');
  const cure = `To take tokenizer.json as it is, set tokenizer_class to "${plainClass}" in tokenizer_config.json`;
  if (named === '') {
    if (registered !== undefined || typesWithoutClass.includes(type)) return registered ?? plainClass;
    throw model.error(`the tokenizer class of the model_type "${type}" is not supported. ${cure}`);
  }
  if (plainNames.includes(named) || (named === 'LlamaTokenizer' && isByteLevel())) return plainClass;
  if (Object.hasOwn(tokenizerClasses, named)) return named;
  throw file.error(`tokenizer_class "${named}" is not supported. ${cure}`);
}
