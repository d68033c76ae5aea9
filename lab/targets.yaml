targets:
  - {name: llama-server, url: "http://127.0.0.1:18080/v1", model: smol, api_key_env: LAB_KEY}
  - {name: Ollama, url: "http://127.0.0.1:18081/v1", model: smol}
  - {name: LiteLLM, url: "http://127.0.0.1:18082/v1", model: smol, api_key_env: LAB_KEY}
  - {name: nginx, url: "http://127.0.0.1:18084/v1", model: smol, api_key_env: LAB_KEY}
