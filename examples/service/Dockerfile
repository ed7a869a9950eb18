# This image has g++. The kernels that it builds load in the slim one, which has the same C library.
FROM node:22-bookworm AS build
WORKDIR /app
COPY tracefuse.tgz ./
RUN npm install --ignore-scripts --prefix . ./tracefuse.tgz

# MODEL is a name on the hub. OPTIONS are further options of `tracefuse serve`, such as more models.
ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
ARG OPTIONS=
ENV PATH=/app/node_modules/.bin:$PATH TRACEFUSE_CACHE=/app/kernels HF_HUB_CACHE=/app/models
# On x64, also for hosts that lack this machine's AVX-512.
RUN if [ "$(uname -m)" = x86_64 ]; then TRACEFUSE_ISA=avx2 tracefuse serve --prepare --model "$MODEL" $OPTIONS; fi \
 && tracefuse serve --prepare --model "$MODEL" $OPTIONS \
 && chmod -R a+rX,a-w kernels models

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app /app
ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
ARG OPTIONS=
ENV PATH=/app/node_modules/.bin:$PATH TRACEFUSE_CACHE=/app/kernels HF_HUB_CACHE=/app/models HF_HUB_OFFLINE=1
ENV MODEL=$MODEL OPTIONS=$OPTIONS NODE_ENV=production
# The image's `node` user, by number, which Kubernetes needs for runAsNonRoot.
USER 1000:1000
# Checks that the kernels load here, and keeps V8's bytecode, which only the user who made it finds again.
ENV NODE_COMPILE_CACHE=/home/node/bytecode
RUN tracefuse serve --prepare --model "$MODEL" $OPTIONS
EXPOSE 8080
# The container's arguments are further options. It needs TRACEFUSE_API_KEY, or --allow-no-key among them.
ENTRYPOINT ["sh", "-c", "exec tracefuse serve --host 0.0.0.0 --model \"$MODEL\" $OPTIONS \"$@\"", "sh"]
