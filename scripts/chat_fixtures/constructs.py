"""Small pieces of Jinja. Those that fail in Python must fail in tracefuse too."""


def split(table):
    return [item for line in table.strip().splitlines() for item in line.split(" ;; ")]


EXPRESSIONS = split(r"""
None ;; none ;; True ;; false ;; missing ;; 1.0 ;; 1e3 ;; 1e16 ;; 1.5e-5 ;; 0.0001 ;; -0.0 ;; 1_000 ;; 0x1f ;; 0b11
[1, 'a', None, True, 2.0, missing] ;; (1,) ;; () ;; 1, 2 ;; {'a': [1, {'b': (2, 3)}], 2: None} ;; {'a': {'b': 1}}
["it's", 'a"b', 'a\'"', '\\', '\n\t\x00\x7f', 'é😀\u00a0\u200b'] ;; 'a' "b" ;; '\u00e9\x41\101\U0001F600\q' ;; '}}'
messages[0] ;; messages[1:] ;; tools ;; documents ;; add_generation_prompt ;; bos_token + eos_token
messages[0].name ;; messages[0]['weight'] + 1 ;; messages.0.role ;; 'tool_calls' in messages[0] ;; messages[9]
messages[9].role ;; missing.a ;; missing[0] ;; missing() ;; None.a ;; None[0] ;; messages[1].name ;; messages.length
7 % 3 ;; -7 % 3 ;; 7 % -3 ;; 7.5 % 2 ;; 7 // 2 ;; -7 // 2 ;; 7.0 // 2 ;; 6 / 3 ;; 1 / 3 ;; 1 / 0 ;; 1 % 0 ;; 2 ** 70
2 ** -1 ;; 2 ** 3 ** 2 ;; -2 ** 2 ;; 1 + 2 * 3 - 4 ;; True + True ;; 0.1 + 0.2 ;; 2 * 1.5 ;; +1 ;; - -1 ;; -1 | abs
'ab' * 2 ;; 2 * [1] ;; 'a' * -1 ;; [1] + [2] ;; (1,) + (2,) ;; [1] + (2,) ;; 'a' + 1 ;; 'a' + missing ;; 'a' + None
'a' ~ 1 ~ None ~ missing ~ 2.0 ;; 1 ~ 2 * 3 ;; 1 + 2 ~ 3 ;; 'a' + 'b' | upper ;; 'a' + messages ;; 1 - 'a'
1 < 2 < 3 ;; 3 > 2 > 2 ;; 1 == 1.0 ;; True == 1 ;; '1' == 1 ;; None == missing ;; missing == missing ;; 0 == ''
[1, [2]] == [1, [2]] ;; (1,) == [1] ;; {'a': 1, 'b': 2} == {'b': 2, 'a': 1} ;; 'a' < 'B' ;; [1, 2] < [1, 3] ;; 1 < 'a'
'😀' > '\uffff' ;; missing > 1 ;; None < 1 ;; 'b' in 'abc' ;; 1 not in [1] ;; 1 in 'a' ;; 'a' in missing ;; 'a' in None
1 in {1: 2} ;; '1' in {1: 2} ;; [1] in [[1]] ;; not 1 in [2] ;; not [] ;; not {} ;; not 0.0 ;; not 'a' == 'b'
0 or 'a' ;; 1 and [] ;; '' or None ;; 0 and missing.a ;; 1 if 0 ;; 1 if 0 else 2 if 0 else 3 ;; (1 if 0) is defined
'a😀b'[1] ;; 'a😀b'[::-1] ;; 'a😀b' | length ;; 'abc'[-1] ;; 'abc'[5] ;; 'abcdef'[1:-1:2] ;; 'abc'[:None] ;; 'abc'[::0]
[1, 2, 3][-9:9] ;; [1, 2, 3][2:0:-1] ;; (1, 2, 3)[1:] ;; [1, 2][True] ;; [1]['a'] ;; {'items': 1}['items']
'%s and %s' % ('a', None) ;; '%d%%' % 5.9 ;; '%5s|%-5s|%.1s' % ('a', 'b', 'cd') ;; '%03d %+d %x %X %o' % (-5, 1, 255, 255, 8)
'%.2f %e %g %g' % (0.125, 12345.678, 0.00001, 100.0) ;; '%r' % 'a' ;; '%s' % [1] ;; '%(role)s' % messages[0] ;; '%c' % 65
'%s %s' % 'a' ;; 'a' % 1 ;; '%d' % 'a' ;; '%s-%s' | format(1, 'b') ;; '%(a)s' | format(a=1) ;; '%.0f' % 2.5
'{} {}'.format('a', None) ;; '{1}{0}{{}}'.format(1, 2) ;; '{a!r}'.format(a='x') ;; '{0[role]} {0.name}'.format(messages[0])
'{:>4}|{:*^5}|{:<3}|{:3}'.format('a', 'b', 1, 2) ;; '{:.2f} {:03d} {:,} {:.1%} {:b}'.format(1, 7, 1234567, 0.25, 5)
'{}'.format() ;; '{:d}'.format('a') ;; '{'.format() ;; '{:{}}|'.format('a', 3) ;; '{role}'.format(**messages[0])
'**a*b**'.strip('*') ;; '\n a\n'.lstrip('\n') ;; 'xyaxy'.rstrip('yx') ;; '\x1c\x85 a\ufeff'.strip() ;; '😀a😁'.strip('😀')
' a '.strip(None) ;; ' a '.strip('') ;; messages[1].content | trim ;; 'xax' | trim('x') ;; None | trim ;; missing | trim
' a  b '.split() ;; ' a  b '.split(' ') ;; ' a b c '.split(None, 1) ;; 'a,b,c'.split(',', maxsplit=1) ;; 'a'.split('')
'a,b,c'.rsplit(',', 1) ;; ' a b c '.rsplit(None, 1) ;; 'aaa'.rsplit('aa') ;; ''.split() ;; ''.split(',')
'a\r\nb\x0bc\n'.splitlines() ;; 'a\nb'.splitlines(True) ;; 'a=b=c'.partition('=') ;; 'a=b=c'.rpartition('=') ;; 'a'.rpartition('=')
'aaa'.replace('a', '$&', 2) ;; 'a😀'.replace('', '-') ;; 'aba' | replace('a', 1) ;; 'aba' | replace('a', 'c', 1)
'abc'.startswith(('x', 'ab')) ;; 'abc'.endswith('bc') ;; 'abc'.startswith('b', 1) ;; 'abc'.startswith(['a'])
'😀ab'.find('b') ;; 'abab'.rfind('a') ;; 'abab'.find('a', 1) ;; 'a'.find('b') ;; 'a'.index('b') ;; 'aaaa'.count('aa')
'abc'.removeprefix('a') ;; 'abc'.removesuffix('c') ;; ', '.join(['a', 'b']) ;; ', '.join([1]) ;; '-'.join('ab')
'ßé'.upper() ;; 'ΑΣ İ'.lower() ;; "it's a-b c2d".title() ;; "it's a-b (c)D" | title ;; 'aB cD'.capitalize() ;; 'aB' | capitalize
'ßa'.title() ;; 1 | center ;; missing | truncate ;; tools[1:]
'aB'.swapcase() ;; '12'.isdigit() ;; ''.isspace() ;; 'é'.isalpha() ;; 'a1'.isalnum() ;; 'a1'.islower() ;; 'A b'.isupper()
'a'.center(4, '*') ;; 'ab'.center(5) ;; 'a'.ljust(3, '.') ;; 'a'.rjust(3) ;; '-5'.zfill(4) ;; 'a' | center(4) ;; 'a'.nope()
[1, 2, 1].count(1) ;; [1, 2].index(2) ;; [1].copy() ;; [1].append(2) ;; [1].pop() ;; {'a': 1}.update({}) ;; {'a': 1}.pop('a')
{'a': 1}.get('b') ;; {'a': 1}.get('b', 2) ;; {'a': None}.get('a', 2) ;; {'a': 1}.items() ;; {'a': 1}.keys() | list
{'a': 1}.values() ;; {'b': 1, '2': 2, '1': 3} ;; {1: 'a', 1.0: 'b', True: 'c'} ;; {[1]: 2} ;; {'pop': 1}.pop ;; {'a': 1}.copy()
''.__class__ ;; messages.constructor ;; messages[0].__proto__ ;; constructor ;; 'a'.toString ;; 1 | constructor
dict(a=1) ;; dict({'a': 1}, b=2) ;; dict([('a', 1)]) ;; range(1, 7, 2) | list ;; range(3, 0, -1) | list ;; range(200000)
range(5)[::-1] | list ;; namespace(a=1).a ;; raise_exception('no') ;; strftime_now is defined
strftime_now('%d %b %Y') ;; strftime_now('%A %a %B %-d %e %j %y %m %H:%M:%S %I %p %% %F %T %D %u %w')
messages[0] | tojson ;; messages | tojson(indent=2) ;; [1.0, None, True, (1,), {}, []] | tojson(indent=1) ;; missing | tojson
'é😀<&\'\x7f\x01\u2028' | tojson ;; 'é😀\x7f' | tojson(ensure_ascii=True) ;; {'b': 1, 'a': 2} | tojson(sort_keys=True)
{'a': [1, 2]} | tojson(separators=(',', ':')) ;; {1: 2, None: 3, False: 4} | tojson ;; [1] | tojson(indent='\t') ;; [1] | tojson(2)
[1] | tojson(indent=0) ;; missing | default('a') ;; None | default('a') ;; '' | d('a', true) ;; missing | length ;; None | length
'ab' | list ;; {'a': 1} | list ;; missing | list ;; None | list ;; [1, 2] | first ;; [] | first ;; 'ab' | last ;; 'ab' | reverse
[1, 2] | reverse | list ;; [1, None] | join(', ') ;; messages | join('/', attribute='role') ;; {'a': 1} | items | list
missing | items | list ;; [1] | items | list ;; ['b', 'A', 'a'] | sort ;; ['b', 'A', 'a'] | sort(true, true) ;; [10, 9] | sort
messages | sort(attribute='role') | map(attribute='role') | list ;; {'b': 1, 'A': 2} | dictsort ;; {'b': 1, 'a': 2} | dictsort(by='value')
['a', 'A', 1, 1.0] | unique | list ;; [1, 3, 2] | max ;; ['b', 'A'] | min ;; [] | max ;; [1, 2.5] | sum ;; [[1], [2]] | sum(start=[])
messages | map(attribute='name', default='-') | join ;; ['a'] | map('replace', 'a', 'b') | list ;; None | map('upper') | list
[0, 1, 2] | select | list ;; [1, 2, 3] | reject('odd') | list ;; [1, 2] | select('gt', 1) | first ;; [1, 2] | select('in', [2]) | list
messages | selectattr('role', 'equalto', 'user') | list | length ;; messages | rejectattr('name', 'defined') | list | length
messages | selectattr('role', '==', 'user') | length ;; 1 if [] | select else 2 ;; messages | selectattr('name') | list | count
[[1, 2]] | map(attribute='1') | list ;; [1, 2, 3] | batch(2, 0) | list ;; [1, 2] | select | last
'12' | int ;; ' 1.9 ' | int ;; 'a' | int(7) ;; None | int ;; -1.9 | int ;; 'ff' | int(base=16) ;; '1e2' | float ;; 'a' | float ;; 1 | float
2.5 | round ;; 2.675 | round(2) ;; 2.1 | round(0, 'ceil') ;; 3 | round ;; None | string ;; [1] | string ;; 'a b_c, d' | wordcount
'a\n\nb' | indent ;; 'a\n\nb\n' | indent(2, true, true) ;; 'a\nb' | indent('>') ;; 'one two three four five' | truncate(12)
'<a\'"&>' | e ;; '<' | e | e ;; '<' | safe ;; '<' + '>' | safe ;; '<' | safe + '>' ;; '<' ~ '>' | safe ;; (('<' | safe) + 'a') + '>'
(' < ' | safe | trim) + '>' ;; ['<' | safe] ;; ('%s' | safe) % '<' ;; 1 | nope ;; 1 is nope ;; 'a' | upper(1) ;; 'a' | trim(nope=1)
None is none ;; missing is not defined ;; missing is undefined ;; 'a' is string ;; True is number ;; True is integer ;; 1.0 is float
True is boolean ;; 1 is true ;; False is false ;; {} is mapping ;; {} is sequence ;; 'a' is iterable ;; None is iterable
missing is iterable ;; missing is sequence ;; 1 is sequence ;; range is callable ;; 3 is odd ;; 3 is even ;; 6 is divisibleby 3
6 is divisibleby(4) ;; 'a' is lower ;; 'a' is upper ;; 1 is eq 1 ;; 1 is ne(1) ;; 1 is in [1] ;; None is sameas None ;; 1 is le 0
'trim' is filter ;; 'odd' is test ;; 1 is defined and 0 ;; not None is none ;; 1 + ;; (1 ;; 'a ;; 1 1
""")

STATEMENTS = [
    "a\n",
    "a\n\n",
    "  {% if 1 %}\n  a\n\t {% endif %}\nb",
    "a {% if 1 %} b {% endif %} \nc",
    "a \n {%- if 1 -%} \n b \n {{- 1 -}} \n c {%- endif %}",
    "  {%+ if 1 +%}\na{% endif %}",
    "  {{ 1 }}\n  {{ 2 }}  {% if 1 %}a{% endif %}",
    "{% if 1 %}\n  {% if 1 %}a{% endif %}  {% endif %}b",
    "a\n  {# b {{ #}\nc {#- d -#} e",
    "a\n\u00a0{% if 1 %}b{% endif %}",
    "{{ '{% a %}\\n  {% b -%}  ' }}|{{ 'a\n  b' }}",
    "  {% raw %}\n{{ a }}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "a {# b",
    "{% if 1 %}a",
    "a{% endif %}",
    "a{% include 'b' %}",
    "a{% break %}",
    "{% if 0 %}a{% elif [] %}b{% elif 1 %}c{% else %}d{% endif %}",
    "{% if 1: %}a{% endif %}{% print 1 %}",
    "{% if 0 %}{{ 1 | nope }}{% endif %}a",
    "{% for x in 'abc' %}{{ [loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last] }}{% endfor %}",
    "{% for x in [1, 2] %}{{ loop.previtem }},{{ loop.nextitem }},{{ loop.length }}{{ loop.cycle('a', 'b') }}{% endfor %}",
    "{% for x in [1, 1, 2] %}{{ loop.changed(x) }}{{ loop.depth }}{{ loop['index'] }}{% endfor %}",
    "{% for x in range(9) if x is odd %}{{ loop.index }}:{{ x }}{{ ',' if not loop.last }}{% endfor %}",
    "{% set n = namespace(a=0) %}{% for x in 'abc' if not n.a %}{% set n.a = 1 %}{{ x }}{% endfor %}",
    "{% for x in missing %}a{% else %}b{% endfor %}",
    "{% for x in None %}a{% endfor %}b",
    "{% for x in range(5) %}{% if x == 1 %}{% continue %}{% elif x == 3 %}a{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% for x in [1] %}a{% break %}{% else %}b{% endfor %}",
    "{% for x in [1] %}a{% continue %}{% else %}b{% endfor %}",
    "{% for k, v in messages[0].items() %}{{ k }}={{ v }};{% endfor %}",
    "{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{% endfor %}",
    "{% for a, b in [[1]] %}a{% endfor %}",
    "{% for x in [1, [2, [3]]] recursive %}{{ loop(x) if x is iterable else x ~ loop.depth }}{% endfor %}",
    "{% set a = 1 %}{% for x in [1, 2] %}{{ a }}{% set a = a + 1 %}{{ a }}{% endfor %}{{ a }}{{ x }}",
    "{% if 1 %}{% set a = 1 %}{% endif %}{{ a }}",
    "{% set a, b = 1, 2 %}{{ b }}{% set c = 1, %}{{ c }}",
    "{% set messages = messages[1:] %}{{ messages | length }}",
    "{% set n = namespace(a=0) %}{% for x in [1, 2] %}{% set n.a = n.a + x %}{% endfor %}{{ n.a }}{{ n.b }}{{ n }}",
    "{% set d = {} %}{% set d.a = 1 %}a",
    "{% set a %} b {{ 1 }} {% set c = 1 %}{% endset %}{% set d | trim | upper %} e {% endset %}{{ a ~ c ~ d }}",
    "{% set g = [1, 2, 3] | select %}{{ g | first }}{{ g | list }}{{ g | list }}",
    "{% with a = 1, b = 2 %}{{ a + b }}{% endwith %}{{ a }}",
    "{% filter upper | replace('A', 'x') %}ab{% endfilter %}",
    "{% set a = 1 %}{% generation %}b{{ a }}{% set a = 2 %}{% endgeneration %}{{ a }}",
    "{% for m in messages %}\n  {%- generation -%}\n {{ loop.index }} {%- endgeneration %}\n{% endfor %}",
    "{% macro f(a, b=a + 1, c=None) %}{{ a }}{{ b }}{{ c }}{% endmacro %}{{ f(1) }}{{ f(1, c=3) }}{{ f(*[4, 5]) | length }}",
    "{% macro f(a) %}<{{ a }}>{% endmacro %}{{ f() + '<' }}",
    "{% macro f(a) %}a{% endmacro %}{{ f(1, 2) }}",
    "{% macro f(a) %}a{% endmacro %}{{ f(b=2) }}",
    "{% macro f() %}{{ varargs }}{{ kwargs }}{% endmacro %}{{ f(1, a=2) }}",
    "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(3) }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% macro f() %}{{ a }}{{ x }}{% endmacro %}{% set a = 1 %}{% for x in [2] %}{{ f() }}{% endfor %}",
    "{% macro f() %}<{{ caller(1) }}>{% endmacro %}{% call(a) f() %}{{ a }}{% endcall %}",
    "{% set j = joiner('|') %}{% set c = cycler(1, 2) %}{% for x in 'abc' %}{{ j() }}{{ c.next() }}{% endfor %}",
]
