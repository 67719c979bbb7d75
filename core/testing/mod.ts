/**
 * Tools for testing agents and clients with no key and no network.
 * @module
 */

export { faults } from "./faults.ts";
export type { Fault, FaultDetails, Faults, HangOptions } from "./faults.ts";
export type {
  Script,
  ScriptedReply,
  ScriptedRequest,
  ScriptedToolCall,
  ScriptedTurn,
} from "./script.ts";
export { scriptedModel } from "./scripted_model.ts";
export type { ScriptedModel, ScriptedModelOptions } from "./scripted_model.ts";
export { faultyStore } from "./faulty_store.ts";
export type { StoreCall, StoreFault } from "./faulty_store.ts";
export { storeConformance } from "./store_conformance.ts";
export type { ConformanceCase } from "./store_conformance.ts";
