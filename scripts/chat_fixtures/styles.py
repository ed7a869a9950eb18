"""Whole templates, written for these tests in the formats that popular families of models use."""

STYLES = {
    "ChatML, with thinking and tool calls": r"""
{%- set state = namespace(question=-1) %}
{%- for turn in messages %}
    {%- if turn.role == 'user' %}{% set state.question = loop.index0 %}{% endif %}
{%- endfor %}
{%- for turn in messages %}
    {%- set text = turn.content if turn.content is string else '' %}
    {{- '<|im_start|>' + turn.role + '\n' }}
    {%- if turn.role == 'assistant' %}
        {%- if loop.index0 > state.question and turn.reasoning_content is defined %}
            {{- '<think>\n' + turn.reasoning_content.strip('\n') + '\n</think>\n' }}
        {%- endif %}
        {%- set text = text.split('</think>')[-1].lstrip('\n') %}
    {%- endif %}
    {{- text }}
    {%- for call in turn.tool_calls %}
        {{- '<tool_call>' ~ call.function | tojson ~ '</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
""",
    "Llama's headers, with a date": r"""{{ bos_token }}Today: {{ strftime_now('%d %b %Y') }}
{% for turn in messages %}
<|start_header_id|>{{ {'tool': 'ipython'}.get(turn.role, turn.role) }}<|end_header_id|>

{% if 'tool_calls' in turn %}
{{ turn.tool_calls[0].function.arguments | tojson(indent=4) }}
{%- else %}
{{ turn['content'] | trim }}
{%- endif %}<|eot_id|>
{%- endfor %}""",
    "Mistral's instructions, which must alternate": r"""
{%- set system = messages | selectattr('role', 'eq', 'system') | map(attribute='content') | join('\n') %}
{{- bos_token }}
{%- for turn in messages if turn.role != 'system' %}
    {%- if (loop.index0 % 2 == 1) != (turn.role == 'assistant') %}{{ raise_exception('take turns') }}{% endif %}
    {%- if turn.role == 'assistant' %}
        {{- ' %s%s' % (turn.get('content', '').strip(), eos_token) }}
    {%- else %}
        {{- '[INST] {}{} [/INST]'.format(system + '\n\n' if system and loop.last else '', turn.content) }}
    {%- endif %}
{%- endfor %}""",
    "Gemma's turns, with parts and a macro for arguments": r"""
{%- macro show(value) -%}
    {%- if value is mapping -%}
        { {%- for key, item in value | dictsort %}{{ key }}:{{ show(item) }}{{ ',' if not loop.last }}{% endfor -%} }
    {%- else -%}
        {{ value }}
    {%- endif -%}
{%- endmacro -%}
{% for turn in messages %}
<start_of_turn>{{ turn.role | replace('assistant', 'model') }}
{% if turn.content is string %}{{ turn.content | trim }}{% else %}
    {% for part in turn.content | default([]) if part.type == 'text' %}{{ part.text | trim }}{% endfor %}
{% endif %}
{% for call in turn.tool_calls or [] %}{{ show(call.function) }}{% endfor %}<end_of_turn>
{% endfor %}""",
    "Phi's tokens, made from the role": r"""{% for turn in messages %}
{{ '<|' + turn['role'] + '|>' }}
{% if turn.role == 'assistant' %}{% generation %}{{ turn.content }}{% endgeneration %}{% else %}{{ turn.content }}{% endif %}
<|end|>
{% endfor %}<|assistant|>""",
}
