# This image has g++. The kernels that it builds load in the slim one, which has the same C library.
FROM node:22-bookworm AS build
WORKDIR /app
COPY package*.json tracefuse.tgz ./
RUN npm install --ignore-scripts
COPY tsconfig.build.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
ENV MODEL=$MODEL TRACEFUSE_CACHE=/app/kernels HF_HUB_CACHE=/app/models
# On x64, also for hosts that lack this machine's AVX-512.
RUN if [ "$(uname -m)" = x86_64 ]; then TRACEFUSE_ISA=avx2 node dist/warm.js; fi \
 && node dist/warm.js \
 && chmod -R a+rX,a-w kernels models

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app /app
ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
ENV MODEL=$MODEL TRACEFUSE_CACHE=/app/kernels HF_HUB_CACHE=/app/models HF_HUB_OFFLINE=1 HOST=0.0.0.0 NODE_ENV=production
# The image's `node` user, by number, which Kubernetes needs for runAsNonRoot.
USER 1000:1000
# Checks that the kernels load here, and keeps V8's bytecode, which only the user who made it finds again.
ENV NODE_COMPILE_CACHE=/home/node/bytecode
RUN node dist/warm.js
EXPOSE 8080
CMD ["node", "dist/main.js"]
