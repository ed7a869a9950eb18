# The shipped addon. The runtime's sources and all flags are in native/build.json, which CMakeLists.txt and the
# kernel compiler read too.
{
  "variables": {
    "kernel_sources": ["<!@(node -p \"fs.readdirSync('native/prebuilt').filter((name) => name.endsWith('.cc')).map((name) => 'native/prebuilt/' + name).join(' ')\")"],
    "kernel_flags": ["<!@(node -p \"require('./native/build.json').kernelFlags.join(' ')\")"],
    "runtime_flags": ["<!@(node -p \"require('./native/build.json').runtimeFlags.join(' ')\")"],
  },
  "targets": [
    {
      "target_name": "tracefuse",
      "sources": ["<!@(node -p \"require('./native/build.json').runtimeSources.join(' ')\")"],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": ["TF_VERSION=\"<!(node -p \"require('./package.json').version\")\""],
      "cflags_cc": ["<@(runtime_flags)"],
      "xcode_settings": {"GCC_ENABLE_CPP_EXCEPTIONS": "YES", "OTHER_CPLUSPLUSFLAGS": ["<@(runtime_flags)"]},
      "dependencies": ["baseline"],
      "conditions": [
        ["OS=='linux'", {
          "libraries": ["-ldl"],
          "ldflags": ["-Wl,--wrap=exp,--wrap=exp2,--wrap=fmod,--wrap=log,--wrap=log2,--wrap=pow"],
          "sources": ["native/release/older-maths.cc"],
          "cflags_cc": ["-include", "../native/release/older-linux.h"],
        }],
        ["target_arch=='x64'", {"dependencies": ["avx2", "avx512"]}],
        ["target_arch=='arm64'", {"dependencies": ["neon"]}],
      ],
    },
    {
      "target_name": "baseline",
      "type": "static_library",
      "variables": {"isa_flags": ["<!@(node -p \"require('./native/build.json').isaFlags.baseline.join(' ')\")"]},
      "sources": ["<@(kernel_sources)"],
      "cflags_cc": ["<@(kernel_flags)", "<@(isa_flags)"],
      "xcode_settings": {"OTHER_CPLUSPLUSFLAGS": ["<@(kernel_flags)", "<@(isa_flags)"]},
    },
  ],
  "conditions": [
    ["target_arch=='x64'", {
      "targets": [
        {
          "target_name": "avx2",
          "type": "static_library",
          "variables": {"isa_flags": ["<!@(node -p \"require('./native/build.json').isaFlags.avx2.join(' ')\")"]},
          "sources": ["<@(kernel_sources)"],
          "cflags_cc": ["<@(kernel_flags)", "<@(isa_flags)"],
          "xcode_settings": {"OTHER_CPLUSPLUSFLAGS": ["<@(kernel_flags)", "<@(isa_flags)"]},
        },
        {
          "target_name": "avx512",
          "type": "static_library",
          "variables": {"isa_flags": ["<!@(node -p \"require('./native/build.json').isaFlags.avx512.join(' ')\")"]},
          "sources": ["<@(kernel_sources)"],
          "cflags_cc": ["<@(kernel_flags)", "<@(isa_flags)"],
          "xcode_settings": {"OTHER_CPLUSPLUSFLAGS": ["<@(kernel_flags)", "<@(isa_flags)"]},
        },
      ],
    }],
    ["target_arch=='arm64'", {
      "targets": [
        {
          "target_name": "neon",
          "type": "static_library",
          "variables": {"isa_flags": ["<!@(node -p \"require('./native/build.json').isaFlags.neon.join(' ')\")"]},
          "sources": ["<@(kernel_sources)"],
          "cflags_cc": ["<@(kernel_flags)", "<@(isa_flags)"],
          "xcode_settings": {"OTHER_CPLUSPLUSFLAGS": ["<@(kernel_flags)", "<@(isa_flags)"]},
        },
      ],
    }],
  ],
}
