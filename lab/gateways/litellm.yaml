model_list:
  - model_name: mock-1
    litellm_params: {model: custom_openai/mock-1, api_base: "@UPSTREAM@/v1", api_key: sk-lab-upstream}
  - model_name: to-responses
    litellm_params: {model: openai/responses/mock-1, api_base: "@UPSTREAM@/v1", api_key: sk-lab-upstream}
  - model_name: to-anthropic
    litellm_params: {model: anthropic/mock-1, api_base: "@UPSTREAM@", api_key: sk-lab-upstream}
litellm_settings: {telemetry: false, num_retries: 0}
router_settings: {num_retries: 0, disable_cooldowns: true}
general_settings: {master_key: sk-lab-key}
