package configs

import (
	"slices"
	"strings"
)

// A foreign is a group of keys that TRL has or had, or that its well-known recipes add, and that heed lacks.
//
// Null, and a value in same, ask for what heed does anyway. Any other value is refused if there is
// a refusal, and else can't change what is learned, and is ignored with a notice.
type foreign struct {
	switches string // the keys that are true or false, whose flags may stand alone
	names    string // the others
	same     string
	refusal  string // what to do instead
	remark   string // what a user who set the key should know
}

func foreignKeys() []foreign {
	return slices.Concat(ignoredKeys(), refusedKeys())
}

func ignoredKeys() []foreign {
	return []foreign{
		{switches: "push_to_hub", same: "false", remark: "nothing is uploaded"},
		{switches: "overwrite_output_dir", same: "false", remark: "a run is never overwritten"},
		{switches: "save_only_model", same: "false", remark: "a checkpoint always holds the optimiser too"},
		{switches: "do_eval", same: "false", remark: "`eval_strategy` decides"},
		{switches: "dataset_streaming streaming", same: "false",
			remark: "every row is checked first, and large data sets stay out of memory anyway"},
		{switches: "bf16_full_eval fp16_full_eval", same: "false", remark: "validation has training's precision"},
		{switches: "group_by_length eval_packing", same: "false", remark: "a batch has no padding to save"},
		{names: "callbacks benchmarks", remark: "Open R1's uploads and benchmarks are not run"},
		{names: "hub_token", remark: "downloads use $HF_TOKEN"},
		{names: "max_prompt_length", remark: "no prompt is cut, as in TRL 1.20"},
		{names: "log_completions_hub_repo", remark: "nothing is uploaded"},
		{ // how PyTorch computes
			switches: "activation_offloading torch_compile use_cache use_liger " +
				"use_liger_kernel use_liger_loss use_flash_attention_2 use_ipex jit_mode_eval tf32 padding_free auto_find_batch_size " +
				"full_determinism trust_remote_code low_cpu_mem_usage use_mps_device",
			names: "attn_implementation activation_checkpointing_kwargs gradient_checkpointing_kwargs torch_compile_backend " +
				"torch_compile_mode torch_empty_cache_steps torchdynamo liger_kernel_config pad_to_multiple_of pad_token " +
				"half_precision_backend fp16_backend fp16_opt_level device_map",
		},
		{ // how it loads data
			switches: "dataloader_pin_memory dataloader_persistent_workers dataloader_in_order remove_unused_columns overwrite_cache",
			names: "dataloader_num_workers dataloader_prefetch_factor dataloader_multiprocessing_context dataset_num_proc " +
				"dataset_batch_size preprocessing_num_workers label_names",
		},
		{ // how its processes talk
			switches: "average_tokens_across_devices ddp_find_unused_parameters ddp_broadcast_buffers ddp_static_graph " +
				"ignore_bias_buffers log_on_each_node save_on_each_node ds3_gather_for_generation",
			names: "ddp_backend ddp_bucket_cap_mb ddp_timeout local_rank fsdp_config fsdp_min_num_params " +
				"fsdp_transformer_layer_cls_to_wrap main_process_port",
		},
		{ // what it shows, and where it keeps things
			switches: "disable_tqdm logging_nan_inf_filter include_num_input_tokens_seen include_tokens_per_second " +
				"include_inputs_for_metrics skip_memory_metrics prediction_loss_only batch_eval_metrics eval_do_concat_batches " +
				"eval_use_gather_object do_train do_predict save_safetensors enable_jit_checkpoint greater_is_better " +
				"restore_callback_states_from_checkpoint hub_private_repo hub_always_push log_multimodal log_unique_prompts " +
				"wandb_log_unique_prompts",
			names: "log_level log_level_replica logging_dir debug project trackio_space_id trackio_bucket_id trackio_static_space_id " +
				"wandb_entity wandb_project wandb_run_group include_for_metrics eval_accumulation_steps " +
				"hub_model_id hub_strategy hub_revision hub_model_revision push_to_hub_model_id push_to_hub_organization " +
				"push_to_hub_token num_completions_to_print",
		},
		{ // which engine samples: heed's own draws from the very model that it trains
			switches: "use_vllm vllm_enable_sleep_mode vllm_enable_prefix_caching vllm_importance_sampling_correction " +
				"use_transformers_continuous_batching use_transformers_paged",
			names: "cache_implementation transformers_continuous_batching_config vllm_mode vllm_model_impl vllm_device vllm_dtype " +
				"vllm_server_base_url vllm_server_host vllm_server_port vllm_server_timeout vllm_group_port " +
				"vllm_gpu_memory_utilization vllm_max_model_length vllm_max_model_len vllm_tensor_parallel_size " +
				"vllm_importance_sampling_mode vllm_importance_sampling_cap vllm_importance_sampling_clip_max " +
				"vllm_importance_sampling_clip_min",
		},
		{ // the details of something that is refused
			switches: "use_bnb_nested_quant",
			names: "bnb_4bit_quant_type bnb_4bit_quant_storage packing_strategy num_of_sequences chars_per_token length_column_name " +
				"optim_target_modules router_aux_loss_coef ref_model_mixup_alpha ref_model_sync_steps entropy_coef_min " +
				"entropy_coef_max entropy_coef_delta entropy_target sapo_temperature_neg sapo_temperature_pos vespo_k_pos " +
				"vespo_k_neg vespo_lambda_pos vespo_lambda_neg code_language code_eval_test_batch_size code_eval_scoring_mode",
		},
	}
}

func refusedKeys() []foreign {
	const (
		ownLaunch = "heed shards over `num_devices` by itself, and over machines under `mpirun` or `srun`; `num_processes` sizes the batch"
		wholeDraw = "episodes are drawn from the model's whole distribution, as the loss assumes: lower `temperature` for less variety"
		clipping  = "the ratio of each token is clipped by `epsilon` and `epsilon_high`, and nothing else limits an update"
	)
	return []foreign{
		{switches: "load_in_4bit load_in_8bit", same: "false",
			refusal: "weights are not quantised: `use_peft: true` with `bf16: true` takes the least memory"},
		{switches: "fp16", same: "false", refusal: "there is no float16: use `bf16: true`, or `bf16: false` for float32"},
		{switches: "cast_lm_head_to_fp32", same: "false",
			refusal: "the head has the model's precision: `bf16: false` makes all of it float32"},
		{switches: "fsdp", names: "deepspeed parallelism_config", same: "false", refusal: ownLaunch},
		{names: "num_machines", same: "1", refusal: ownLaunch},
		{names: "accelerate_config", same: "single_gpu", refusal: ownLaunch},
		{names: "accelerator_config", refusal: "heed doesn't use Accelerate: an update is `per_device_train_batch_size` times " +
			"`gradient_accumulation_steps` rows"},
		{names: "optim", same: "adamw_torch adamw_torch_fused adamw_torch_xla adamw_torch_npu_fused adamw_apex_fused paged_adamw_32bit",
			refusal: "the optimiser is AdamW with float32 moments, `adamw_torch`; `use_peft: true` makes its state small"},
		{switches: "adafactor", names: "optim_args", same: "false",
			refusal: "the optimiser is AdamW: set `adam_beta1`, `adam_beta2`, `adam_epsilon` and `weight_decay`"},
		{names: "label_smoothing_factor neftune_noise_alpha", same: "0",
			refusal: "the loss is the plain NLL: `weight_decay` and `task_perturbation` are the regularisers"},
		{names: "truncation_mode", same: "keep_start",
			refusal: "a row over `max_length` is split into windows, and keeps both its start and its end"},
		{names: "train_sampling_strategy", same: "random group_by_length", refusal: "rows are drawn in an order that `seed` decides"},
		{switches: "dataloader_drop_last", same: "false",
			refusal: "an epoch's last batch is trained on even if it is short: `max_steps` can end the run before it"},
		{switches: "ignore_data_skip", same: "false", refusal: "a resumed run goes on at the next batch, at no cost: " +
			"to start the data again, give a checkpoint as `model_name_or_path`"},
		{switches: "load_best_model_at_end", same: "false",
			refusal: "the last checkpoint is the result: to take the best, save as often as you validate, " +
				"and choose by `eval_loss` in metrics.jsonl"},
		{names: "dataset_mixer dataset_splits", refusal: "list the data sets under `datasets`, " +
			"or name one by `dataset_name` and `dataset_train_split`"},
		{names: "system_prompt", refusal: "put the system prompt in each row, as its first message"},
		{names: "lora_target_parameters lora_modules_to_save",
			refusal: "adapters are on linear layers, and on the embeddings of chat tokens that a base model has not learned, " +
				"which heed finds itself: " +
				"remove the key, or train every weight with `use_peft: false`"},
		{switches: "use_dora", same: "false", refusal: "adapters are plain LoRA, or with `use_rslora` rank-stabilised"},
		{names: "lora_task_type", same: "CAUSAL_LM", refusal: "heed trains causal language models, `CAUSAL_LM`"},
		{names: "reward_model_name_or_path", refusal: "there are no reward models: call yours from a program in `reward_funcs`; " +
			"see docs/grpo.md"},
		{names: "top_p repetition_penalty", same: "1", refusal: wholeDraw},
		{names: "top_k", same: "0 -1", refusal: wholeDraw},
		{names: "min_p generation_kwargs", same: "0", refusal: wholeDraw},
		{names: "vllm_structured_outputs_regex vllm_guided_decoding_regex",
			refusal: "responses can't be held to a pattern: reward the format in `reward_funcs`, " +
				"or in a game use `rollout.decoding: constrained`"},
		{names: "delta off_policy_mask_threshold", refusal: clipping},
		{names: "importance_sampling_level", same: "token", refusal: clipping},
		{names: "multi_objective_aggregation", same: "sum_then_normalize",
			refusal: "rewards are summed and then scaled: balance them by `reward_weights`"},
		{switches: "sync_ref_model", same: "false",
			refusal: "the reference stays the initial model: lower `beta`, or start a new run from a checkpoint"},
		{names: "top_entropy_quantile", same: "1", refusal: "every token of a response is in the loss, as at 1"},
		{switches: "use_adaptive_entropy", names: "entropy_coef", same: "0",
			refusal: "the loss has no entropy bonus: raise `temperature` or `epsilon_high` to explore more"},
		{names: "max_tool_calling_iterations", refusal: "`env.max_steps` limits the turns of an episode"},
		{names: "num_generations_eval", refusal: "validation samples `num_generations` episodes for each prompt"},
	}
}

func (f foreign) keys() []string { return strings.Fields(f.switches + " " + f.names) }

func foreignKey(name string) (_ foreign, ok bool) {
	for _, f := range foreignKeys() {
		if slices.Contains(f.keys(), name) {
			return f, true
		}
	}
	return foreign{}, false
}

// asksNothing reports whether n is what heed does anyway.
func (f foreign) asksNothing(n *node) bool {
	return n.isEmpty() || slices.ContainsFunc(strings.Fields(f.same), func(same string) bool { return n.equals(&node{text: same}) })
}
